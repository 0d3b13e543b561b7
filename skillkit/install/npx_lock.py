"""Reads where the npm package `skills` says that it got each skill."""

import json
import os
import posixpath
from contextlib import suppress
from pathlib import Path
from typing import Any

from skillkit.bundle.files.paths import SKILLS_CLI_LOCK
from skillkit.bundle.names import slug
from skillkit.errors import BadReferenceError, ConfigError
from skillkit.files import read_text
from skillkit.project import Project
from skillkit.sources import Ref, parse_ref, path_ref

NEVER_COPIED = frozenset({"metadata.json", "README.md"})
"""The names of files that some of its releases leave out, as they do hidden ones."""


def lock_file(project: Project) -> Path:
    if not project.user:
        return project.root / SKILLS_CLI_LOCK
    state = os.environ.get("XDG_STATE_HOME")
    return (Path(state, "skills") if state else project.root / ".agents") / ".skill-lock.json"


def read_sources(project: Project) -> dict[str, list[Ref]]:
    """Return the places in which to look for each skill, the narrowest first."""
    path = lock_file(project)
    try:
        entries = json.loads(read_text(path) or "{}").get("skills", {}).items()
    except (ValueError, AttributeError) as error:
        raise ConfigError(
            f"{path} is not a lock that `npx skills` wrote: {error}",
            hint="Restore it from git, or delete it and name the source with `adopt --from`.",
        ) from error
    sources = {}
    for name, entry in entries:
        with suppress(BadReferenceError, AttributeError, KeyError, TypeError):
            sources[slug(name)] = [ref.canonicalised() for ref in _places(entry)]
    return sources


def _places(entry: dict[str, Any]) -> list[Ref]:
    source = entry["source"]
    match entry["sourceType"]:
        case "local":
            return [path_ref(source)]
        case "well-known":
            site = entry.get("sourceUrl", f"https://{source}").partition("/.well-known/")[0]
            return [parse_ref(f"index+{site}")]
        case "github" if ":" not in source:
            url = entry.get("sourceUrl", f"https://github.com/{source}")
        case _:
            url = entry.get("sourceUrl", source)
    repository = f"git+{url}@{entry['ref']}" if entry.get("ref") else f"git+{url}"
    folder = posixpath.dirname(entry.get("skillPath", "").replace("\\", "/"))
    texts = [f"{repository}#{folder}", repository] if folder else [repository]
    return list(map(parse_ref, texts))
