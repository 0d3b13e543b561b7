"""Turns what someone typed after `add` into entries of a manifest."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from skillkit.bundle import find_skills, parse_reference
from skillkit.client.cache import Cache
from skillkit.client.git import GitRef, GitSource, is_git
from skillkit.client.sources import is_path, opened, read_leniently
from skillkit.config import load_settings, user_path
from skillkit.errors import BadReferenceError, ConfigError, NotFoundError
from skillkit.install.checks import is_in_target
from skillkit.install.manifest import MANIFEST_FILE, Manifest, checked_url, is_published
from skillkit.install.project import Project


def entries_for(project: Project, refs: Sequence[str], *, offline: bool) -> dict[str, str]:
    """Name -> reference. A folder or repository of several skills gives an entry for each."""
    entries: dict[str, str] = {}
    for ref in refs:
        if is_git(ref):
            found = _in_repository(ref, offline=offline)
        else:
            found = _on_disk(project, ref) if is_path(ref) else _published(ref)
        for name, entry in found:
            if entries.setdefault(name, entry) != entry:
                raise BadReferenceError(
                    f"{entries[name]} and {entry} are both called {name}",
                    hint="An agent knows a skill by its name, so add only one of them.",
                )
    return entries


def with_registry(project: Project, entries: dict[str, str], chosen: str | None) -> Manifest:
    """The project's manifest, with a registry for `entries`. No locked name changes registry."""
    manifest = project.manifest
    if chosen is None and manifest.registry:
        return manifest
    url = checked_url(load_settings(registry=chosen).registry)
    if manifest.registry is None:
        manifest = manifest.model_copy(update={"registry": url})
    if chosen is None:
        return manifest
    staying = [ref for name, ref in manifest.skills.items() if name not in entries]
    staying += [each.pin.within for each in project.locked.values() if each.wanted is None]
    registries = dict(manifest.registries)
    for namespace in sorted(_namespaces(list(entries.values()))):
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


def _published(ref: str) -> Iterator[tuple[str, str]]:
    reference = parse_reference(ref)
    if reference.name is None:
        raise BadReferenceError(
            f"{ref} is an ID, and a project lists skills by name",
            hint=f"Find its name with: skillkit show {reference.skill_id}",
        )
    yield reference.name, str(reference)


def _in_repository(ref: str, *, offline: bool) -> Iterator[tuple[str, str]]:
    given = GitRef.parse(ref)
    for pin, _ in GitSource(Cache(), offline=offline).resolve(ref):
        yield pin.name, str(GitRef(url=given.url, rev=given.rev, folder=pin.within))


def _on_disk(project: Project, ref: str) -> Iterator[tuple[str, str]]:
    paths = find_skills(user_path(ref))
    # A search of the whole project also finds the installed copies.
    paths = [path for path in paths if not is_in_target(project, path)] or paths
    if not paths:
        raise NotFoundError(f"there is no skill in {ref}", hint="A skill's folder has a SKILL.md.")
    for path in paths:
        with opened(path) as bundle:
            skill, _ = read_leniently(bundle)
        yield skill.name, _written(project, path)


def _written(project: Project, path: Path) -> str:
    """Relative, so that it holds in every clone. The user's own list does not travel."""
    # Not `resolve` on the whole: a skill that is reached through a link goes by the link's name.
    absolute = os.path.abspath(path)  # noqa: PTH100
    if project.user:
        return absolute
    relative = os.path.relpath(absolute, project.folder)
    return relative if relative.partition("/")[0] in (".", "..") else f"./{relative}"
