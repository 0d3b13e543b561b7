"""Turns what someone typed after `add` into entries of a manifest."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from skillkit.bundle import Reference
from skillkit.errors import BadReferenceError, BundleError, NetworkError, NotFoundError
from skillkit.install.checks import outside_targets
from skillkit.project import Project
from skillkit.project.collections import EVERYTHING, CollectionName
from skillkit.sources import Fetcher, Ref, parse_ref, path_ref
from skillkit.sources.kinds import is_name, published_ref


class _Entry(NamedTuple):
    name: str
    ref: Ref
    source: Ref | None = None
    """The place in which it was found, unless the user named this one skill."""


def entries_for(
    project: Project, texts: Sequence[str], fetcher: Fetcher
) -> tuple[dict[str, Ref], list[str]]:
    """Return the new entries by name, and why any skill is left out.

    A source of several skills gives an entry for each, unless that name is taken from elsewhere.
    """
    found = [entry for text in texts for entry in _entries(project, text, fetcher)]
    entries: dict[str, Ref] = {}
    warnings = []
    for entry in sorted(found, key=lambda each: each.source is not None):
        name, ref, source = entry
        first = entries.get(name)
        if first and first != ref and not source:
            raise BadReferenceError(
                f"{first} and {ref} are both called {name}",
                hint="An agent knows a skill by its name, so add only one of them.",
            )
        holder = first or _from_elsewhere(project, entry, fetcher)
        if not holder:
            entries[name] = ref
        elif holder != ref:
            warnings.append(f"kept {name} from {holder}. To replace it, run: skillkit add {ref}")
    return entries, warnings


def path_entry(project: Project, path: Path) -> Ref:
    """Make a path relative, so that it holds in every clone. The user's list does not travel."""
    # Not `resolve` on the whole: a skill that is reached through a link goes by the link's name.
    absolute = Path(os.path.abspath(path))  # noqa: PTH100
    # On Windows, no relative path leads to another drive.
    if project.user or absolute.drive.lower() != project.folder.drive.lower():
        return path_ref(absolute.as_posix())
    relative = Path(os.path.relpath(absolute, project.folder)).as_posix()
    return path_ref(relative if relative.partition("/")[0] in (".", "..") else f"./{relative}")


def _entries(project: Project, text: str, fetcher: Fetcher) -> Iterator[_Entry]:
    if is_name(text) and text.strip().endswith(f"/{EVERYTHING}"):
        namespace, name = collection = CollectionName.parse(text)
        yield _Entry(str(collection), published_ref(Reference(namespace=namespace, name=name)))
        return
    ref = fetcher.disambiguate(parse_ref(text))
    if reference := ref.published:
        if reference.name is None:
            raise BadReferenceError(
                f"{ref} is an ID, and a project lists skills by name",
                hint=f"Find its name with: skillkit show {reference.skill_id}",
            )
        yield _Entry(reference.name, published_ref(reference))
        return
    source = path_entry(project, path) if (path := ref.local_path()) else ref
    skills = {skill.pin: skill.skill for skill in fetcher.fetch([source])[source]}
    keys = {ref.place: key for key, ref in project.manifest.skills.items() if key in project.locked}
    # A search of the whole project also finds what others have installed in it.
    for pin in outside_targets(project, [*skills]) or skills:
        own = source.narrowed_to(pin)
        key = keys.get(own.place, pin.name)  # 0.1.0 listed `café` as `cafe`.
        is_named = len(skills) == 1 and own.place == source.place
        name = key if skills[pin].answers_to(key) else pin.name
        yield _Entry(name, own, None if is_named else source)


def _from_elsewhere(project: Project, entry: _Entry, fetcher: Fetcher) -> Ref | None:
    """Return the reference by which the project has another skill of this entry's name."""
    locked = project.locked.get(entry.name)
    old = project.manifest.wanted.get(entry.name) or (locked and locked.pin.ref)
    if not (old and entry.source) or _place(old) == _place(entry.ref):
        return None
    whole = _place(entry.source.widened())
    if _place(old)[: len(whole)] == whole:
        try:
            fetcher.fetch_one(old)
        except (BundleError, NotFoundError):  # It is the same skill, which has moved.
            return None
        except NetworkError:  # Offline, nobody can tell.
            pass
    return old


def _place(ref: Ref) -> list[str]:
    return [part.removesuffix(".git") for part in ref.place]
