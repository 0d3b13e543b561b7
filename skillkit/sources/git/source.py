"""Takes skills from repositories into the cache."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING
from unicodedata import normalize

from skillkit.bundle.files.lfs import lfs_pointers
from skillkit.bundle.files.tree import Kind, MissingSubmoduleError, base_name
from skillkit.errors import NetworkError, NotFoundError, SkillkitError
from skillkit.sources.git.ref import GitRef, is_commit
from skillkit.sources.protocol import FetchedSkill, OpenedSource, Source
from skillkit.text import printable

if TYPE_CHECKING:
    from skillkit.bundle import Bundle
    from skillkit.bundle.finder.source import SkillSource
    from skillkit.sources.git.remote import Downloads
    from skillkit.sources.git.tree import GitTree

_NAME_A_FOLDER = "After #, give the path of a skill's folder from the top of the repository."


class GitSource(Source[GitRef]):
    """Downloads a revision once, however many skills are taken from it.

    An install that the cache can serve starts no process, so the rest is imported when needed.
    """

    ref_type = GitRef

    def fetch(
        self, refs: Sequence[GitRef], digests: Mapping[GitRef, str]
    ) -> dict[GitRef, list[FetchedSkill]]:
        found = {}
        with _OpenCommits(self) as commits:
            for ref in refs:
                settled, digest = self.settle(ref), digests.get(ref)
                found[ref] = (
                    self._recall(settled, digest)
                    or self._restore(settled, digest, commits)
                    or self._download(settled, commits)
                )
        return found

    def settle(self, ref: GitRef) -> GitRef:
        """Find where a page's address divides into a revision and a folder."""
        first, *others = readings = ref.readings()
        if not others:
            return first
        if self.options.offline:
            return next(filter(self.options.cache.recall, readings), first)
        for reading in readings:
            with suppress(NotFoundError):
                self.downloads.get(reading)
                return reading
        return first

    @contextmanager
    def open(self, ref: GitRef, exclude: Sequence[str]) -> Iterator[OpenedSource]:
        ref = self.settle(ref)
        with _OpenCommits(self) as commits:
            commit = self._commit_of(ref)
            yield OpenedSource(ref, commit, commits.search_or_suggest(ref, commit, exclude))

    def history(self, ref: GitRef) -> list[GitRef]:
        ref = self.settle(ref)
        self._require_online(ref)
        return [GitRef(ref.url, each, ref.folder).alone() for each in self.downloads.history(ref)]

    def license(self, skill: FetchedSkill) -> str | None:
        ref = GitRef.from_location(skill.pin.ref.location)
        if (known := self.options.cache.recall_license(ref)) is not None:
            return known or None
        with self.open(ref.alone(), ()) as opened:
            return self._read_license(ref, opened.content)

    @cached_property
    def downloads(self) -> Downloads:
        from skillkit.sources.git.remote import Downloads

        return Downloads(self.options.policy)

    def _recall(self, ref: GitRef, digest: str | None) -> list[FetchedSkill]:
        cache = self.options.cache
        skills = cache.recall(ref) if is_commit(ref.rev) or self.options.offline else []
        if not skills or (digest and skills[0].pin.digest != digest):
            return []
        self.options.notify(ref, cache.recall_notices(ref))
        assumed = "offline, so using commit {0.version:.12}, the last one fetched"
        return [
            replace(
                each,
                asked_as=str(ref.narrowed_to(each.pin) if skills[1:] else ref),
                warnings=[] if is_commit(ref.rev) else [assumed.format(each.pin.ref.location)],
            )
            for each in skills
        ]

    def _restore(
        self, ref: GitRef, digest: str | None, commits: _OpenCommits
    ) -> list[FetchedSkill]:
        """Return the skill with a pinned digest, from any commit that is at hand if one has it."""
        if not digest:
            return []
        from skillkit.sources.trees import readings

        def candidates() -> Iterator[str]:
            yield from self.downloads.recent_commits(ref.url)
            yield self._commit_of(ref)

        for commit in candidates():
            try:
                source = commits.search(ref, commit)
            except NotFoundError:
                if commit == ref.rev:
                    raise
                continue
            for bundle in readings(source.start):
                if bundle.skill_file and bundle.digest == digest:
                    skills = [self._store(ref, ref.rev or commit, bundle, ref.folder)]
                    self.options.cache.remember(ref, skills)
                    if commit == ref.rev:
                        self._note_licenses(skills, source)
                    return skills
        return []

    def _download(self, ref: GitRef, commits: _OpenCommits) -> list[FetchedSkill]:
        from skillkit.sources.trees import no_skills_hint, take_skills

        commit = self._commit_of(ref)
        source = commits.search_or_suggest(ref, commit)
        if not source.folders:
            hint = no_skills_hint(source, _NAME_A_FOLDER)
            raise NotFoundError(f"{ref} has no SKILL.md", hint=hint)
        skills, notices = take_skills(ref, source, partial(self._store, ref, commit))
        self.options.notify(ref, notices)
        self._note_licenses(skills, source)
        for rev in {ref.rev, commit}:
            self.options.cache.remember(replace(ref, rev=rev), skills, notices)
        return skills

    def _store(self, ref: GitRef, commit: str, bundle: Bundle, folder: str) -> FetchedSkill:
        skill = self.options.cache.add(bundle, GitRef(ref.url, commit, folder))
        pointers = [
            f"{each} is only a Git LFS pointer: its content is not fetched"
            for each in lfs_pointers(bundle)
        ]
        return replace(skill, warnings=[*skill.warnings, *pointers])

    def _note_licenses(self, skills: Sequence[FetchedSkill], source: SkillSource) -> None:
        """Read what a policy will ask for while the commit is open, not anew for each skill."""
        for skill in skills if self.options.policy.demanding_licenses() else ():
            self._read_license(GitRef.from_location(skill.pin.ref.location), source)

    def _read_license(self, ref: GitRef, source: SkillSource) -> str | None:
        from skillkit.bundle.licenses import files_above, license_of

        found = license_of(None, files_above(source.tree, source.top, ref.folder))
        self.options.cache.remember_license(ref, found or "")
        return found

    def _commit_of(self, ref: GitRef) -> str:
        self._require_online(ref)
        return self.downloads.get(ref).commit

    def _require_online(self, ref: GitRef) -> None:
        if self.options.offline:
            raise NetworkError(f"{ref} is not in the cache", hint="Fetch it once while online.")


class _OpenCommits(ExitStack):
    """Keeps the commits that were last read open, as each costs two git processes."""

    _MOST_OPEN = 8

    def __init__(self, source: GitSource) -> None:
        super().__init__()
        self._source = source
        self._trees: dict[tuple[str, str], GitTree] = {}

    def search(self, ref: GitRef, commit: str, exclude: Sequence[str] = ()) -> SkillSource:
        """Return the skills under the folder of `ref`, as they are in `commit`."""
        from skillkit.bundle.finder.search import Spot
        from skillkit.bundle.finder.source import SkillSource

        tree = self._tree(ref.url, commit)
        return SkillSource(
            tree,
            "",
            Spot(_place_of(ref, tree), ref.folder),
            ref.folder_name,
            reference=ref.spelled_with,
            single=ref.single,
            exclude=exclude,
        )

    def search_or_suggest(
        self, ref: GitRef, commit: str, exclude: Sequence[str] = ()
    ) -> SkillSource:
        """Do as `search` does, but for a missing folder name a skill's folder that is like it."""
        try:
            return self.search(ref, commit, exclude)
        except NotFoundError as error:
            from difflib import get_close_matches

            with suppress(SkillkitError):
                whole = self.search(replace(ref, folder="", single=False), commit)
                folders = {base_name(each.folder): each.folder for each in whole.folders}
                if meant := get_close_matches(base_name(ref.folder), folders, 1, cutoff=0.8):
                    error.hint = f"The nearest is {printable(ref.spelled_with(folders[meant[0]]))}"
            raise

    def _tree(self, url: str, commit: str) -> GitTree:
        from skillkit.sources.git.tree import open_tree

        if (url, commit) not in self._trees:
            if len(self._trees) >= self._MOST_OPEN:
                self.close()
                self._trees.clear()
            opened = open_tree(url, commit, lambda ref: self._source.downloads.get(ref).repository)
            self._trees[url, commit] = self.enter_context(opened)
        return self._trees[url, commit]


def _place_of(ref: GitRef, tree: GitTree) -> str:
    """Return the place of a reference's folder, however the repository stores its accents."""
    for folder in (ref.folder, normalize("NFC", ref.folder), normalize("NFD", ref.folder)):
        try:
            place, kind = tree.resolve("", folder)
            if kind is Kind.FOLDER and tree.entries(place):
                return place
        except MissingSubmoduleError as error:
            raise NetworkError(
                f"{ref} is in a git submodule: {error}", hint="Check its URL in .gitmodules."
            ) from error
        except OSError:
            continue
    raise NotFoundError(f"{ref} is not a folder of files", hint=_NAME_A_FOLDER)
