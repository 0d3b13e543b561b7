"""Turns what someone typed after `add` into entries of a manifest."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from skillkit.bundle import find_skills, parse_reference
from skillkit.client.demands import Candidate, requirements
from skillkit.client.fetcher import Fetcher
from skillkit.client.git.ref import GitRef, is_git
from skillkit.client.sources import is_path
from skillkit.config import load_settings, user_path
from skillkit.errors import BadReferenceError, ConfigError, NotFoundError
from skillkit.install.checks import is_inside, target_folders
from skillkit.install.manifest import MANIFEST_FILE, Manifest, checked_url, is_published
from skillkit.install.project import Project


@dataclass(frozen=True)
class Entry:
    name: str
    ref: str
    needs_registry: bool
    """Whether it is published, or requires a skill that is."""


def entries_for(project: Project, refs: Sequence[str], fetcher: Fetcher) -> dict[str, Entry]:
    """By name. A folder or repository of several skills gives an entry for each."""
    entries: dict[str, Entry] = {}
    targets = target_folders(project)
    for ref in refs:
        if is_git(ref):
            found = _in_repository(ref, fetcher)
        elif is_path(ref):
            found = _on_disk(project, _sources(ref, targets), fetcher)
        else:
            found = _published(ref)
        for entry in found:
            if (first := entries.setdefault(entry.name, entry)) != entry:
                raise BadReferenceError(
                    f"{first.ref} and {entry.ref} are both called {entry.name}",
                    hint="An agent knows a skill by its name, so add only one of them.",
                )
    return entries


def with_registry(project: Project, entries: dict[str, Entry], chosen: str | None) -> Manifest:
    """The project's manifest, with a registry for `entries`. No locked name changes registry."""
    manifest = project.manifest
    needed = any(entry.needs_registry for entry in entries.values())
    if chosen is None and (manifest.registry or not (needed or any(project.drift()))):
        return manifest
    url = checked_url(load_settings(registry=chosen).registry)
    if manifest.registry is None:
        manifest = manifest.model_copy(update={"registry": url})
    if chosen is None:
        return manifest
    staying = [ref for name, ref in manifest.skills.items() if name not in entries]
    staying += [each.pin.within for each in project.locked.values() if each.wanted is None]
    registries = dict(manifest.registries)
    for namespace in sorted(_namespaces([entry.ref for entry in entries.values()])):
        if (present := manifest.registry_for(namespace)) == url:
            continue
        if namespace in registries or namespace in _namespaces(staying):
            raise ConfigError(
                f'this project takes the namespace "{namespace}" from {present}, not {url}',
                hint=f"To move all of it, edit {MANIFEST_FILE} and run: skillkit install",
            )
        registries[namespace] = url
    return manifest.model_copy(update={"registries": registries})


def _namespaces(refs: Sequence[str]) -> set[str]:
    return {parse_reference(ref).namespace for ref in refs if is_published(ref)}


def _published(ref: str) -> Iterator[Entry]:
    reference = parse_reference(ref)
    if reference.name is None:
        raise BadReferenceError(
            f"{ref} is an ID, and a project lists skills by name",
            hint=f"Find its name with: skillkit show {reference.skill_id}",
        )
    yield Entry(reference.name, str(reference), needs_registry=True)


def _in_repository(ref: str, fetcher: Fetcher) -> Iterator[Entry]:
    given = GitRef.parse(ref)
    for each in fetcher.unpublished(ref):
        yield _entry(each, str(GitRef(url=given.url, rev=given.rev, folder=each.pinned.within)))


def _on_disk(project: Project, paths: Sequence[Path], fetcher: Fetcher) -> Iterator[Entry]:
    for path in paths:
        ref = _written(project, path)
        yield from (_entry(each, ref) for each in fetcher.unpublished(ref))


def _entry(candidate: Candidate, ref: str) -> Entry:
    return Entry(candidate.pinned.name, ref, needs_registry=bool(requirements(candidate.fetched)))


def _sources(ref: str, targets: Sequence[str]) -> list[Path]:
    if not (paths := find_skills(user_path(ref))):
        raise NotFoundError(f"there is no skill in {ref}", hint="A skill's folder has a SKILL.md.")
    # A search of the whole project also finds the installed copies.
    return [path for path in paths if not is_inside(os.path.realpath(path), targets)] or paths


def _written(project: Project, path: Path) -> str:
    """Relative, so that it holds in every clone. The user's own list does not travel."""
    # Not `resolve` on the whole: a skill that is reached through a link goes by the link's name.
    absolute = os.path.abspath(path)  # noqa: PTH100
    if project.user:
        return absolute
    relative = os.path.relpath(absolute, project.folder)
    return relative if relative.partition("/")[0] in (".", "..") else f"./{relative}"
