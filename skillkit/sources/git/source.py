"""Takes skills from repositories into the cache."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from skillkit.errors import BadReferenceError, BundleError, NetworkError, NotFoundError
from skillkit.sources.git.ref import GitRef, is_commit
from skillkit.sources.protocol import FetchedSkill, Source, SourceOptions

if TYPE_CHECKING:
    from skillkit.sources.git.remote import Download
    from skillkit.sources.git.tree import Tree


class GitSource(Source[GitRef]):
    """Downloads a revision once, however many skills are taken from it."""

    ref_type = GitRef

    def __init__(self, options: SourceOptions) -> None:
        super().__init__(options)
        self._downloads: dict[tuple[str, str | None], Download] = {}

    def fetch(
        self, refs: Sequence[GitRef], digests: Mapping[GitRef, str]
    ) -> dict[GitRef, list[FetchedSkill]]:
        found = {}
        for ref in refs:
            skills = self._recall(ref) or self._download(ref)
            found[ref] = [
                replace(each, asked_as=str(ref.narrowed_to(each.pin) if skills[1:] else ref))
                for each in skills
            ]
        return found

    def _recall(self, ref: GitRef) -> list[FetchedSkill]:
        if is_commit(ref.rev):
            return self.options.cache.recall(ref)
        skills = self.options.cache.recall(ref) if self.options.offline else []
        assumed = "offline, so using commit {0.version:.12}, the last one fetched"
        return [replace(each, warnings=[assumed.format(each.pin.ref.location)]) for each in skills]

    def _download(self, ref: GitRef) -> list[FetchedSkill]:
        """Return the skill in the reference's folder, or else every skill under it."""
        # An install that the cache can serve starts no process, and needs none of this.
        from skillkit.sources.git.remote import Download
        from skillkit.sources.git.tree import open_tree

        if self.options.offline:
            raise NetworkError(f"{ref} is not in the cache", hint="Fetch it once while online.")
        if not (download := self._downloads.get((ref.url, ref.rev))):
            download = Download(ref)
            self._downloads[ref.url, ref.rev] = self._downloads[ref.url, download.commit] = download
        with open_tree(download.repository, download.commit, ref.folder) as tree:
            if not (folders := tree.skill_folders()):
                raise NotFoundError(
                    f"{ref} " + ("has no SKILL.md" if tree.entries else "is not a folder of files"),
                    hint="After #, give the folder's path from the top of the repository. "
                    "A link or a submodule will not do.",
                )
            skills = _one_of_each_name([self._take(tree, ref, download.commit, f) for f in folders])
        for rev in {ref.rev, download.commit}:
            self.options.cache.remember(GitRef(ref.url, rev, ref.folder), skills)
        return skills

    def _take(self, tree: "Tree", under: GitRef, commit: str, path: str) -> FetchedSkill:
        from skillkit.sources.git.tree import lfs_pointers

        ref = GitRef(under.url, commit, posixpath.join(under.folder, path).rstrip("/"))
        try:
            bundle = tree.bundle(path, name=ref.folder_name)
            skill = self.options.cache.add(bundle, ref)
        except BundleError as error:
            error.message = f"{replace(ref, rev=under.rev)}: {error.message}"
            raise
        pointers = [
            f"{each} is only a Git LFS pointer: its content is not fetched"
            for each in lfs_pointers(bundle)
        ]
        return replace(skill, warnings=[*skill.warnings, *pointers])


def _one_of_each_name(skills: Sequence[FetchedSkill]) -> list[FetchedSkill]:
    """Drop the installed copies of its own skills that a repository holds in hidden folders."""
    kept: dict[str, FetchedSkill] = {}
    for skill in sorted(skills, key=lambda each: "/." in f"/{each.pin.ref.location.within}"):
        first, pin = kept.setdefault(skill.pin.name, skill).pin, skill.pin
        if first.digest != pin.digest:
            url, folder, _ = pin.ref.location
            raise BadReferenceError(
                f"{first.ref.location.within} and {folder} in {url} are both named {pin.name}",
                hint="After #, give a folder that holds only one of them.",
            )
    return list(kept.values())
