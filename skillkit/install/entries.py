"""Turns what someone typed after `add` into entries of a manifest."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from skillkit import config
from skillkit.bundle import find_skills
from skillkit.errors import BadReferenceError, ConfigError, NotFoundError
from skillkit.files import real_path
from skillkit.install.checks import target_folders
from skillkit.project import Project
from skillkit.project.location import MANIFEST_FILE
from skillkit.project.manifest import Manifest, checked_url
from skillkit.sources import Fetcher, Ref, parse_ref, path_ref
from skillkit.sources.kinds import published_ref


def entries_for(project: Project, texts: Sequence[str], fetcher: Fetcher) -> dict[str, Ref]:
    """Return the new entries by name. A source of several skills gives an entry for each."""
    entries: dict[str, Ref] = {}
    for text in texts:
        for name, ref in _entries(project, fetcher.disambiguate(parse_ref(text)), fetcher):
            if (first := entries.setdefault(name, ref)) != ref:
                raise BadReferenceError(
                    f"{first} and {ref} are both called {name}",
                    hint="An agent knows a skill by its name, so add only one of them.",
                )
    return entries


def with_registry(
    project: Project, entries: Mapping[str, Ref], chosen: str | None, fetcher: Fetcher
) -> Manifest:
    """Return the manifest with a registry for `entries`, moving no locked name to another."""
    manifest = project.manifest
    needed = any(ref.published or fetcher.fetch_one(ref).requires for ref in entries.values())
    if chosen is None and (manifest.registry or not (needed or any(project.drift()))):
        return manifest
    url = checked_url(config.load_settings(registry=chosen).registry)
    manifest = replace(manifest, registry=manifest.registry or url)
    if chosen is None:
        return manifest
    staying = [ref for name, ref in manifest.skills.items() if name not in entries]
    staying += [each.pin.ref for each in project.locked.values() if each.wanted is None]
    registries = dict(manifest.registries)
    for namespace in sorted(namespaces(entries.values())):
        if (present := manifest.registry_for(namespace)) == url:
            continue
        if namespace in registries or namespace in namespaces(staying):
            raise ConfigError(
                f'this project takes the namespace "{namespace}" from {present}, not {url}',
                hint=f"To move all of it, edit {MANIFEST_FILE} and run: skillkit install",
            )
        registries[namespace] = url
    return replace(manifest, registries=registries)


def namespaces(refs: Iterable[Ref]) -> set[str]:
    return {ref.published.namespace for ref in refs if ref.published}


def _entries(project: Project, ref: Ref, fetcher: Fetcher) -> Iterator[tuple[str, Ref]]:
    if reference := ref.published:
        if reference.name is None:
            raise BadReferenceError(
                f"{ref} is an ID, and a project lists skills by name",
                hint=f"Find its name with: skillkit show {reference.skill_id}",
            )
        yield reference.name, published_ref(reference)
        return
    path = ref.local_path()
    places = [_as_written(project, each) for each in _skills_in(project, path)] if path else [ref]
    for place, skills in fetcher.fetch(places).items():
        for skill in skills:
            yield skill.pin.name, place.narrowed_to(skill.pin)


def _skills_in(project: Project, path: Path) -> list[Path]:
    if not (found := find_skills(path)):
        raise NotFoundError(f"there is no skill in {path}", hint="A skill's folder has a SKILL.md.")
    if len(found) == 1:
        return found
    # A search of the whole project also finds the installed copies.
    targets = target_folders(project)
    return [p for p in found if not any(map(real_path(p).is_relative_to, targets))] or found


def _as_written(project: Project, path: Path) -> Ref:
    """Make a path relative, so that it holds in every clone. The user's list does not travel."""
    # Not `resolve` on the whole: a skill that is reached through a link goes by the link's name.
    absolute = Path(os.path.abspath(path))  # noqa: PTH100
    # On Windows, no relative path leads to another drive.
    if project.user or absolute.drive.lower() != project.folder.drive.lower():
        return path_ref(absolute.as_posix())
    relative = Path(os.path.relpath(absolute, project.folder)).as_posix()
    return path_ref(relative if relative.partition("/")[0] in (".", "..") else f"./{relative}")
