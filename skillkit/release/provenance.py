"""Works out where an upload comes from, and what its repository says has changed in it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from skillkit import wire
from skillkit.bundle import BundleFile
from skillkit.bundle.files.folder import FolderTree
from skillkit.bundle.files.ignore import IGNORE_FILE
from skillkit.bundle.files.paths import lineage
from skillkit.bundle.files.tree import join
from skillkit.client.registry import RegistryClient
from skillkit.client.replies import UnsupportedError
from skillkit.release.changelog import changelog_section
from skillkit.release.checkout import Checkout, Checkouts
from skillkit.release.checks import Upload
from skillkit.release.licenses import is_license_file, license_of
from skillkit.release.planning import PublishStep

MAX_SUBJECTS = 20


class _Place(NamedTuple):
    """A file or folder on disk, as a path in the nearest checkout that holds it."""

    checkout: Checkout
    path: str


class Provenance:
    """Describes the uploads of one run, for which git is asked once about each checkout."""

    def __init__(self) -> None:
        self._checkouts = Checkouts()

    def describe_for(
        self, client: RegistryClient, steps: Sequence[PublishStep], notes: str | None = None
    ) -> list[PublishStep]:
        """Give each upload its origin, and `notes` or else those that can be found.

        An older registry keeps neither, which is an error only if `notes` were given.
        """
        described = [self._described(step, notes) if step.uploads else step for step in steps]
        if not any(step.origin or step.notes for step in described) or client.supports("origins"):
            return described
        if notes:
            raise UnsupportedError(client.url, "release notes")
        return list(steps)

    def _described(self, step: PublishStep, notes: str | None) -> PublishStep:
        if notes is None:
            notes = _shortened(self._notes(step))
        # A version never changes, so one that is restored keeps the notes that it has.
        notes = notes.strip() if step.adds_version else ""
        return replace(step, origin=self._origin(step.upload), notes=notes or None)

    def _origin(self, upload: Upload) -> wire.Origin | None:
        """Return the upload's place in a repository, or None if it is in none."""
        candidate = upload.candidate
        if candidate.commit:
            repository, folder = candidate.repository, candidate.folder
            commit: str | None = candidate.commit
            above = _licenses_in_source(upload)
        elif located := self._place_of(upload.candidate.on_disk):
            checkout, folder = located
            if checkout.ignored_part(folder):
                return None
            repository, above = checkout.repository, _licenses_on_disk(checkout, folder)
            commit = checkout.head if self._is_committed(upload, checkout, folder) else None
        else:
            return None
        own = [file for file in upload.bundle.files if is_license_file(file.path)]
        terms = license_of(upload.skill.frontmatter.get("license"), chain([own], above))
        return wire.Origin(repository=repository, commit=commit, folder=folder, license=terms)

    def ignored_files(self, upload: Upload) -> list[str]:
        """Return the upload's files and folders that git ignores, or `["."]` for all of it."""
        if not (located := self._place_of(upload.candidate.on_disk)):
            return []
        checkout, folder = located
        if checkout.ignored_part(folder):
            return ["."]
        ignored = set()
        for file in upload.bundle.files:
            if part := checkout.ignored_part(join(folder, file.path)):
                ignored.add(part.removeprefix(folder).removeprefix("/"))
            elif (place := self._place_of(file.place)) and place.checkout.ignored_part(place.path):
                ignored.add(file.path)  # It is behind a link, or in a submodule.
        return sorted(ignored)

    def unreadable_checkouts(self) -> list[Path]:
        """Return the checkouts that git could say nothing about, of those that were asked."""
        return [each.top for each in self._checkouts if not each.is_readable]

    def _is_committed(self, upload: Upload, checkout: Checkout, folder: str) -> bool:
        """Return whether the checked-out commit would give the very files of the upload."""
        left_out = {join(folder, each.path) for each in upload.bundle.left_out}
        left_out.discard(join(folder, IGNORE_FILE))
        if any(left_out.isdisjoint(lineage(path)) for path in checkout.changes_under(folder)):
            return False
        for file in upload.bundle.files:
            place = self._place_of(file.place)
            if not (place and place.checkout.is_committed(place.path)):
                return False
            if place.checkout is not checkout and place.checkout.changes_under(""):
                return False
        return True

    def _notes(self, step: PublishStep) -> str:
        upload, previous = step.upload, step.default
        is_new_label = upload.label and not (previous and previous.label == upload.label)
        if is_new_label and (section := changelog_section(upload.bundle, upload.label or "")):
            return section
        if not (located := self._place_of(upload.candidate.on_disk)):
            return ""
        checkout, folder = located
        published = previous.origin.commit if previous and previous.origin else None
        after = checkout.commit_of(published) if published else None
        since = previous.created_at if previous and not after else None
        subjects = checkout.subjects(folder, after=after, since=since, limit=MAX_SUBJECTS + 1)
        if subjects[MAX_SUBJECTS:]:
            subjects[MAX_SUBJECTS:] = ["and earlier commits"]
        return "\n".join(f"- {subject}" for subject in subjects)

    def _place_of(self, on_disk: str | Path | None) -> _Place | None:
        if on_disk and (checkout := self._checkouts.holding(on_disk)) and checkout.is_readable:
            return _Place(checkout, checkout.path_of(on_disk) or "")
        return None


def _folders_above(folder: str) -> list[str]:
    return ["", *lineage(folder)[:-1]][::-1] if folder else []


def _licenses_in_source(upload: Upload) -> Iterator[Sequence[BundleFile]]:
    source, inner = upload.candidate.source, upload.candidate.folder
    for folder in _folders_above(inner):
        if (found := source.tree.find(source.top, inner)) and source.tree.is_submodule(found[0]):
            return  # The terms of one repository say nothing of another.
        names = filter(is_license_file, source.file_names(folder))
        yield [file for name in names if (file := source.file(join(folder, name)))]
        inner = folder


def _licenses_on_disk(checkout: Checkout, folder: str) -> Iterator[Sequence[BundleFile]]:
    tree = FolderTree(checkout.top)
    for above in _folders_above(folder):
        names = filter(is_license_file, sorted(tree.entries(join(tree.top, above))))
        yield [file for name in names if (file := tree.read(tree.top, join(above, name)))]


def _shortened(notes: str) -> str:
    most = wire.MAX_NOTES_CHARS
    return notes if len(notes) <= most else f"{notes[: most - 1]}…"
