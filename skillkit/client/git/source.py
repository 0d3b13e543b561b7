"""Takes skills from repositories into the cache, and remembers what each reference meant."""

import hashlib
import json
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from skillkit.client.cache import Cache
from skillkit.client.git.ref import GitRef, is_commit
from skillkit.client.pinned import DIGEST, Pinned
from skillkit.client.sources import Fetched, read_cached, read_leniently
from skillkit.errors import (
    BadReferenceError,
    BundleError,
    IntegrityError,
    NetworkError,
    NotFoundError,
)
from skillkit.files import write_atomically

if TYPE_CHECKING:
    from skillkit.client.git.remote import Download
    from skillkit.client.git.tree import Tree

_RECORDS = "git-resolutions-v1"
_FOLDERS_SHOWN = 10


class GitSource:
    """Downloads a revision once, however many skills are taken from it."""

    def __init__(self, cache: Cache, offline: bool = False) -> None:
        self._cache = cache
        self._offline = offline
        self._downloads: dict[tuple[str, str | None], Download] = {}

    def resolve_one(self, ref: str) -> tuple[Pinned, Fetched]:
        """`resolve`, where a reference has to mean a single skill."""
        found = self.resolve(ref)
        if len(found) > 1:
            folders = ", ".join(pin.within for pin, _ in found[:_FOLDERS_SHOWN])
            more = ", ..." if len(found) > _FOLDERS_SHOWN else ""
            raise BadReferenceError(
                f"{ref} holds {len(found)} skills: {folders}{more}",
                hint=f"Name one: {replace(GitRef.parse(ref), folder=found[0][0].within)}",
            )
        return found[0]

    def resolve(self, ref: str) -> list[tuple[Pinned, Fetched]]:
        """The skill in the folder, or else every skill under it, as the revision is now."""
        wanted = GitRef.parse(ref)
        found = self._recall(wanted) if self._offline or is_commit(wanted.rev) else None
        if not found:
            with self._open(wanted) as (commit, tree):
                found = _one_of_each_name(
                    [self._take(tree, wanted, commit, folder) for folder in tree.skill_folders()]
                )
            self._remember(wanted, [pin for pin, _ in found])
        if len(found) == 1:
            return [(pin, replace(fetched, ref=ref)) for pin, fetched in found]
        return [
            (pin, replace(fetched, ref=str(replace(wanted, folder=pin.within))))
            for pin, fetched in found
        ]

    def fetch_pinned(self, pin: Pinned) -> Fetched:
        """Exactly the pinned files, from the cache or else from the pinned commit."""
        ref = GitRef(pin.source, pin.version, pin.within)
        if not (is_commit(pin.version) and DIGEST.fullmatch(pin.digest)):
            raise BadReferenceError(
                f"{pin.name} is not pinned to a whole commit ID and a digest",
                hint="Restore the lock, or add the skill again.",
            )
        if cached := read_cached(self._cache, pin.digest, pin.name):
            return replace(cached, ref=str(ref))
        with self._open(ref) as (commit, tree):
            if tree.skill_folders() == [""]:
                found, fetched = self._take(tree, ref, commit, "")
                if found.digest == pin.digest:
                    return fetched
        raise IntegrityError(
            f"the files of {pin.name} at {ref} do not have the pinned digest {pin.digest}",
            hint="A commit cannot change, so the pin was edited. Restore it, or add it again.",
        )

    @contextmanager
    def _open(self, ref: GitRef) -> Iterator[tuple[str, "Tree"]]:
        # An install that the cache can serve starts no process, and needs none of this.
        from skillkit.client.git.remote import Download
        from skillkit.client.git.tree import open_tree

        if self._offline:
            raise NetworkError(f"{ref} is not in the cache", hint="Fetch it once while online.")
        if not (download := self._downloads.get((ref.url, ref.rev))):
            download = Download(ref)
            self._downloads[ref.url, ref.rev] = self._downloads[ref.url, download.commit] = download
        with open_tree(download.repository, download.commit, ref.folder) as tree:
            if not tree.skill_folders():
                raise NotFoundError(
                    f"{ref} " + ("has no SKILL.md" if tree.entries else "is not a folder of files"),
                    hint="After #, give the folder's path from the top of the repository. "
                    "A link or a submodule will not do.",
                )
            yield download.commit, tree

    def _take(self, tree: "Tree", under: GitRef, commit: str, path: str) -> tuple[Pinned, Fetched]:
        from skillkit.client.git.tree import lfs_pointers

        ref = GitRef(under.url, commit, posixpath.join(under.folder, path).rstrip("/"))
        try:
            bundle = tree.bundle(path, name=ref.folder_name)
            skill, warnings = read_leniently(bundle)
            folder = self._cache.put(bundle)
        except BundleError as error:
            error.message = f"{replace(ref, rev=under.rev)}: {error.message}"
            raise
        warnings += [
            f"{each} is only a Git LFS pointer: its content is not fetched"
            for each in lfs_pointers(bundle)
        ]
        fetched = Fetched(
            ref=str(ref),
            skill=skill,
            digest=bundle.digest,
            folder=folder,
            version=None,
            warnings=warnings,
        )
        return _pin(ref, fetched), fetched

    def _record(self, ref: GitRef) -> Path:
        return self._cache.root.with_name(_RECORDS) / hashlib.sha256(str(ref).encode()).hexdigest()

    def _remember(self, ref: GitRef, pins: Sequence[Pinned]) -> None:
        rows = [[pin.name, pin.digest, pin.version, pin.within] for pin in pins]
        with suppress(OSError):  # A read-only cache that has the skills is still of use.
            for each in {ref, replace(ref, rev=pins[0].version)}:
                write_atomically(self._record(each), json.dumps(rows).encode(), durable=False)

    def _recall(self, ref: GitRef) -> list[tuple[Pinned, Fetched]] | None:
        """What the reference last meant, if all of that is still in the cache."""
        found = []
        try:
            for name, digest, commit, folder in json.loads(self._record(ref).read_bytes()):
                if not (fetched := read_cached(self._cache, digest, name)):
                    return None
                if not is_commit(ref.rev):
                    assumed = f"offline, so using commit {commit[:12]}, the last one fetched"
                    fetched = replace(fetched, warnings=[assumed])
                found.append((_pin(GitRef(ref.url, commit, folder), fetched), fetched))
        except (OSError, ValueError, TypeError):
            return None
        return found


def _pin(ref: GitRef, fetched: Fetched) -> Pinned:
    return Pinned(
        name=fetched.skill.name,
        digest=fetched.digest,
        kind="git",
        source=ref.url,
        within=ref.folder,
        version=ref.rev or "",
    )


def _one_of_each_name(found: Sequence[tuple[Pinned, Fetched]]) -> list[tuple[Pinned, Fetched]]:
    """A repository often holds installed copies of its own skills, in hidden folders."""
    kept: dict[str, tuple[Pinned, Fetched]] = {}
    for pin, fetched in sorted(found, key=lambda each: "/." in f"/{each[0].within}"):
        first, _ = kept.setdefault(pin.name, (pin, fetched))
        if first.digest != pin.digest:
            raise BadReferenceError(
                f"{first.within} and {pin.within} in {pin.source} are both named {pin.name}",
                hint="After #, give a folder that holds only one of them.",
            )
    return list(kept.values())
