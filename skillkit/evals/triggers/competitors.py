"""Loads the skills that compete with a skill for a request."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from operator import or_
from pathlib import Path

from skillkit.bundle.files.paths import is_skill_file
from skillkit.bundle.finder.local import find_skills
from skillkit.errors import AuthenticationError, BadReferenceError, NotFoundError, SkillkitError
from skillkit.install.registries import connect, list_members
from skillkit.loader import Skills, load, load_project
from skillkit.loader.discovery import discover_in, up_to_root
from skillkit.loader.loading import registry_of
from skillkit.project import find_project, policy_at
from skillkit.project.collections import EVERYTHING, CollectionName
from skillkit.sources import parse_ref
from skillkit.sources.kinds import is_name
from skillkit.text import listing

# The loader's other warnings are about faults that it forgave, which are not this author's.
_ABOUT_OMISSIONS = ("skipped ", "did not ", "may have missed ")


def load_competitors(
    own: Skills, folder: Path, among: Sequence[str], *, registry: str | None, offline: bool
) -> Skills:
    """Return the skills that the model could choose in place of `own[0]`, which is in `folder`.

    They are those that it requires, and those of the references `among`, or else its neighbours.
    The warnings say what was left out.
    """
    loader, skill = _Loader(registry, offline), own[0]
    groups = map(loader.named, among) if among else loader.neighbours(folder.resolve())
    found = reduce(or_, groups, Skills(own))
    warnings = [each for each in found.warnings if each.startswith(_ABOUT_OMISSIONS)]
    others = [each for each in found if each.name != skill.name]
    if unlisted := [each.name for each in others if not each.implicit]:
        warnings.append(f"skipped the skills that a model may not choose: {listing(unlisted)}")
    return Skills((each for each in others if each.implicit), warnings=dict.fromkeys(warnings))


@dataclass(frozen=True)
class _Loader:
    registry: str | None
    offline: bool

    def neighbours(self, folder: Path) -> Iterator[Skills]:
        """Yield the skills of the repository, or else those beside `folder`, then the project's.

        The user's own are left out, since they would give each author another result.
        """
        top = up_to_root(folder)[-1]
        # A repository of dotfiles is no project.
        if os.path.lexists(top / ".git") and top != Path.home().resolve():
            start = folder
            yield _or_warning(top, partial(self.named, str(top)))
        else:
            start = folder.parent
            beside = (path.parent for path in start.glob("*/*") if is_skill_file(path.name))
            yield self._each(sorted(set(beside) - {folder}))
        yield _or_warning("the project's lock", partial(load_project, start, offline=self.offline))
        yield discover_in(start, offline=self.offline, user=False)

    def named(self, ref: str) -> Skills:
        """Load what a reference means. Of many skills, one that fails is only a warning."""
        if is_name(ref) and ref.strip().endswith(f"/{EVERYTHING}"):
            return self._collection(ref)
        try:
            return self._load(ref)
        except SkillkitError as error:
            if is_name(ref):
                if isinstance(error, NotFoundError | AuthenticationError) and not self.offline:
                    with suppress(NotFoundError, AuthenticationError, BadReferenceError):
                        return self._collection(ref)
            # One skill whose requirement cannot be met fails the load of its whole folder.
            elif (path := parse_ref(ref).local_path()) and (found := self._each(find_skills(path))):
                return found
            raise

    def _collection(self, ref: str) -> Skills:
        collection, here = CollectionName.parse(ref), Path.cwd()
        if self.offline:
            raise NotFoundError(f"{collection} cannot be listed offline", hint="Drop --offline.")
        url = registry_of(find_project(here), self.registry, collection.namespace)
        with connect(url, policy_at(here), collection.namespace, self.registry) as client:
            listed, _, hidden = list_members(client, collection)
        members = list(map(str, collection.members(listed)))
        unread = Skills(warnings=(f"skipped some skills: {each}" for each in hidden))
        try:
            return unread | self._load(*members)
        except SkillkitError:
            return unread | self._each(members)

    def _each(self, refs: Sequence[str | Path]) -> Skills:
        return reduce(or_, (_or_warning(ref, partial(self._load, ref)) for ref in refs), Skills())

    def _load(self, *refs: str | Path) -> Skills:
        return load(*refs, registry=self.registry, offline=self.offline)


def _or_warning(source: object, attempt: Callable[[], Skills]) -> Skills:
    try:
        return attempt()
    except SkillkitError as error:
        cause = " ".join(error.message.removeprefix(f"{source}: ").split())
        return Skills(warnings=[f"skipped {source}: {cause}"])
