"""What folders, zips and repositories share: their skills are found by searching a tree."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from skillkit.bundle import Bundle
from skillkit.bundle.finder.search import SkillFolder
from skillkit.bundle.finder.source import SkillSource, SkippedSkill
from skillkit.errors import BundleError
from skillkit.sources.protocol import FetchedSkill, Ref

_SKIPPED_SHOWN = 20

Store = Callable[[Bundle, str], FetchedSkill]
"""Puts the files of the skill in a folder of the source into the cache."""


def take_skills(
    ref: Ref, source: SkillSource, store: Store
) -> tuple[list[FetchedSkill], list[str]]:
    """Store the usable skills of a source that has some folders, and return them and its notices.

    If none is usable, raise `BundleError`.
    """
    if not source.folders[1:]:
        only = source.folders[0]
        try:
            skill = store(only.read(), only.folder)
        except BundleError as error:
            error.message = f"{source.reference(only.folder)}: {error.message}"
            raise
        return [replace(skill, asked_as=str(ref))], source.notices
    skills, skipped = [], list(source.skipped)
    for each in source.skills:
        try:
            skill = store(each.bundle, each.folder)
        except BundleError as error:  # Damage shows only when every byte is read.
            skipped.append(SkippedSkill(each.found, each.name, "invalid", error))
        else:
            skills.append(replace(skill, asked_as=str(ref.narrowed_to(skill.pin))))
    reasons = list(map(str, skipped[:_SKIPPED_SHOWN]))
    if more := len(skipped) - len(reasons):
        reasons.append(f"skipped {more:,} more skills, which skillkit validate lists")
    if not skills:
        raise BundleError("\n  ".join([f"{ref} has no skill that can be used", *reasons]))
    return skills, [*reasons, *source.notices]


def readings(folder: SkillFolder) -> Iterator[Bundle]:
    """Yield a skill's files as they are read today, and then as release 0.1.0 pinned them."""
    for confined in (False, True):
        with suppress(BundleError):
            yield folder.read(confined=confined)


def no_skills_hint(source: SkillSource, advice: str) -> str:
    return "\n  ".join([*source.notices, advice])
