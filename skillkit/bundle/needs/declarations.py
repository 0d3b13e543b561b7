"""Read the files in which an author declares packages and programs."""

import json
import re
import tomllib
from collections.abc import Iterator
from itertools import islice
from typing import Any

from skillkit.bundle.files.paths import is_skill_file
from skillkit.bundle.frontmatter.document import read_document
from skillkit.bundle.needs import requirements
from skillkit.bundle.needs.mention import Mention, Source
from skillkit.bundle.needs.requirements import MAX_REQUIREMENTS
from skillkit.errors import BundleError

_REQUIREMENTS_FILE = re.compile(
    r"(?:.*/)?(?:requirements(?:[-_.][\w-]+)?|requirements/[\w-]+)\.txt"
)
_MANIFESTS = ("package.json", "pyproject.toml")
# OpenClaw has had three names, and skills use them all.
_OPENCLAW_KEYS = ("openclaw", "clawdbot", "moltbot")


def is_manifest(path: str) -> bool:
    """Return whether the file at `path` exists to list packages."""
    name = path.lower()
    return name.rpartition("/")[2] in _MANIFESTS or bool(_REQUIREMENTS_FILE.fullmatch(name))


def declared_mentions(path: str, source: Source) -> Iterator[Mention]:
    """Yield what a manifest, SKILL.md or script declares. Raises `BundleError` if it is broken."""
    name = path.lower().rpartition("/")[2]
    if name == "package.json":
        mentions = package_json_mentions(path, source, "dependencies")
    elif name == "pyproject.toml":
        mentions = _pyproject(path, source)
    elif is_manifest(path):
        entries = requirements.listed_requirements(source.text)
        mentions = (Mention("python", text, line) for line, text in entries)
    elif is_skill_file(path):
        mentions = _openclaw(path, source)
    else:
        mentions = _inline(path, source)
    for count, mention in enumerate(mentions):
        if count == MAX_REQUIREMENTS:
            raise BundleError(
                f"{path}:{mention.line}: there are more than {MAX_REQUIREMENTS} requirements",
                hint="List only the packages that the scripts import.",
            )
        yield mention


def parse_package_json(path: str, text: str) -> dict[str, Any]:
    hint = 'Write it like: {"dependencies": {"docx": "^9"}}'
    try:
        manifest = json.loads(text)
    except (ValueError, RecursionError) as error:
        line = error.lineno if isinstance(error, json.JSONDecodeError) else 1
        raise BundleError(f"{path}:{line}: the file is not valid JSON", hint=hint) from error
    if not isinstance(manifest, dict) or not isinstance(manifest.get("dependencies", {}), dict):
        raise BundleError(f"{path}:1: `dependencies` is not a map of names to ranges", hint=hint)
    return manifest


def package_json_mentions(path: str, source: Source, section: str) -> Iterator[Mention]:
    ranges = parse_package_json(path, source.text).get(section)
    if not isinstance(ranges, dict):
        return
    start = source.text.find(f'"{section}"')
    for name, wanted in islice(ranges.items(), MAX_REQUIREMENTS + 1):
        spec = f"{name}@{wanted or '*'}" if isinstance(wanted, str) else f"{name}: {wanted}"
        yield Mention("npm", spec, _line_of(source, f'"{name}"', start))


def _pyproject(path: str, source: Source) -> Iterator[Mention]:
    hint = 'Under [project], write it like: dependencies = ["openpyxl>=3.1"]'
    try:
        dependencies = _nested(tomllib.loads(source.text), "project", "dependencies") or []
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BundleError(f"{path}: the file is not valid TOML: {error}", hint=hint) from error
    if not isinstance(dependencies, list):
        raise BundleError(f"{path}: `dependencies` is not a list of strings", hint=hint)
    start = source.text.find("\ndependencies") + 1
    for entry in dependencies:
        text = entry if isinstance(entry, str) else f"<{entry}>"
        yield Mention("python", text, _line_of(source, text, start))


def _inline(path: str, source: Source) -> Iterator[Mention]:
    start = source.text.find("# /// script")
    for _, text in requirements.inline_requirements(path, source.text):
        yield Mention("python", text, _line_of(source, text, start))


def _openclaw(path: str, source: Source) -> Iterator[Mention]:
    """Yield the programs in the frontmatter's `metadata.openclaw.requires.bins`."""
    if (start := source.text.find("bins")) < 0:
        return
    try:
        metadata = read_document(path, source.text.encode()).fields.get("metadata")
    except BundleError:
        return  # Loading the skill reports this.
    for key in _OPENCLAW_KEYS:
        programs = _nested(metadata, key, "requires", "bins")
        for program in programs if isinstance(programs, list) else ():
            yield Mention("program", str(program), _line_of(source, str(program), start))


def _nested(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _line_of(source: Source, text: str, start: int) -> int:
    """Find an entry's line, which the parsers do not keep. The fallback is its list's line."""
    return source.line_at(max(source.text.find(text, start), start))
