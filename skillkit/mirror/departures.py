"""Decides what became of each mirrored skill that upstream no longer offers under its name."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from skillkit import wire
from skillkit.bundle.files.paths import is_skill_file
from skillkit.bundle.files.tree import base_name, is_within
from skillkit.bundle.finder.source import SkillSource
from skillkit.bundle.names import slug
from skillkit.client.registry import RegistryClient
from skillkit.errors import BlockedError
from skillkit.mirror.renames import fingerprint, match_by_content
from skillkit.mirror.report import Entry
from skillkit.release.candidates import excluded_from
from skillkit.release.checks import Checked


def departures(
    client: RegistryClient,
    source: SkillSource,
    present: Sequence[Checked],
    mirrored: Mapping[str, wire.Version],
    newcomers: Collection[str],
) -> Iterator[Entry]:
    """Yield an entry for each of the `mirrored` skills that was renamed, removed or lost sight of.

    `newcomers` names the `present` skills that the last finished run did not have.
    """
    named = [(each.name, each.candidate.folders) for each in present]
    named += [(each.name, (each.folder, *each.found.aliases)) for each in excluded_from(source)]
    listed = {folder for _, folders in named for folder in folders}
    unreadable = {folder for name, folders in named if not name for folder in folders}
    # A skill that cannot be read is known by its folder or, if it has moved, by the folder's name.
    names = {name for name, _ in named} | {slug(base_name(folder)) for folder in unreadable}
    gone = {n: v for n, v in mirrored.items() if n not in names and _folder_of(v) not in unreadable}
    arrivals = [each for each in present if each.name in newcomers]
    successors = _by_folder(gone, arrivals)
    unexplained = {name: each for name, each in gone.items() if name not in successors}
    others = [each for each in arrivals if each.name not in successors.values()]
    successors |= _by_content(client, unexplained, others)
    for name, version in gone.items():
        folder = _folder_of(version)
        if name in successors:
            yield Entry(status="renamed", name=name, folder=folder, successor=successors[name])
        elif folder not in listed and (doubt := _doubt(source, folder)):
            yield Entry(status="skipped", name=name, folder=folder, reason=doubt)
        else:
            yield Entry(status="removed", name=name, folder=folder)


def _doubt(source: SkillSource, folder: str) -> str | None:
    """Return why a skill that was not found in its folder may still be there."""
    for unsearched, why in source.unsearched.items():
        if is_within(folder, unsearched):
            return f"{unsearched} was not searched: {why}"
    if any(map(is_skill_file, source.file_names(folder))):
        return "its SKILL.md is still there, but does not count as a skill of the repository"
    return None


def _folder_of(version: wire.Version) -> str:
    return version.origin.folder if version.origin else version.name


def _by_folder(gone: Mapping[str, wire.Version], arrivals: Sequence[Checked]) -> dict[str, str]:
    occupants = {folder: each.name for each in arrivals for folder in each.candidate.folders}
    return {name: new for name, each in gone.items() if (new := occupants.get(_folder_of(each)))}


def _by_content(
    client: RegistryClient, gone: Mapping[str, wire.Version], arrivals: Sequence[Checked]
) -> dict[str, str]:
    if not (gone and arrivals):
        return {}
    old = {}
    for name, version in gone.items():
        try:
            with client.download(version) as bundle:
                old[name] = fingerprint(bundle)
        except BlockedError:  # It is quarantined, so it can only count as removed.
            continue
    uploads = filter(None, (each.as_upload() for each in arrivals))
    return match_by_content(old, {each.name: fingerprint(each.bundle) for each in uploads})
