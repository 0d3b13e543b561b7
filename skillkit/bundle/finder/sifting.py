"""Decides which of the folders that a search met are distinct skills of the source's own."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TypeAlias

from skillkit.bundle.files import limits
from skillkit.bundle.files.bundle import Bundle, BundleFile
from skillkit.bundle.files.paths import SKILL_FILE, lineage
from skillkit.bundle.files.tree import base_name, parent
from skillkit.bundle.finder.manifests import Manifests
from skillkit.bundle.finder.search import Search, SkillFolder
from skillkit.bundle.validation.report import ValidationReport, validate
from skillkit.errors import BundleError

Rank: TypeAlias = tuple[bool, bool, bool, int, str]

_FIXTURES = r"(?:test[-_]?)?fixtures?|__fixtures__|__tests__|test[-_]?data"
_FIXTURE_FOLDER = re.compile(rf"^tests?/|(?:^|(?<!skills)/)(?:{_FIXTURES})/", re.IGNORECASE)
_SAMPLE_IN_SKILL = re.compile(
    rf"(?:^|(?<!skills)/)[_.]?(?:{_FIXTURES}|assets|evals?|(?:template|example|sample|test)s?)(?:/|$)",
    re.IGNORECASE,
)
# A name or a title, as opposed to a placeholder such as {{name}} or <name>.
_REAL_NAME = re.compile(r"\w[^{}<>\[\]$%]*")

SAMPLE = "a template, a sample or a test fixture"
INSTALLED = "installed from elsewhere"
STALE_ALIAS = "a link to a SKILL.md that is missing or outside the source"


class Sifter:
    """Applies the rules that need the whole of a search in view."""

    def __init__(self, search: Search, manifests: Manifests) -> None:
        self._search = search
        self._manifests = manifests
        self._real = {each.folder for each in search.skills if not each.is_linked}

    def rank(self, skill: SkillFolder) -> Rank:
        """Return a key by which the likeliest original of a skill sorts first."""
        is_undeclared = not self._is_declared(skill)
        depth = len(lineage(skill.folder)) if skill.folder else 0
        return skill.is_linked, self._is_hidden(skill), is_undeclared, depth, skill.folder

    def without_links(self, skills: Iterable[SkillFolder]) -> list[SkillFolder]:
        """Return one folder for each SKILL.md, with those that link to it as its aliases."""
        groups = _grouped(skills, lambda each: each.skill_file or each.place)
        return [self._merged(group) for group in groups]

    def without_copies(self, skills: Iterable[SkillFolder]) -> list[SkillFolder]:
        """Return one folder for each set of identical ones, with the others as its aliases."""
        groups = [list(skills)]
        for key in (self._opening, _skill_file_hash, _name_and_digest):  # The cheapest first.
            groups = [
                part
                for group in groups
                for part in (_grouped(group, key) if group[1:] else [group])
            ]
        return [self._merged(group) for group in groups if group]

    def reason_to_pass_over(self, skill: SkillFolder) -> str | None:
        """Return what a folder is, if it is not a skill that the source offers."""
        if skill.folder == self._search.start.folder or self._is_declared(skill):
            return None
        if skill.folder in self._manifests.installed:
            return INSTALLED
        if self._is_hidden(skill):
            if skill.folder_name in self._manifests.locked_names:
                return INSTALLED
            if skill.is_linked and not skill.skill_file:
                return STALE_ALIAS
        if _FIXTURE_FOLDER.search(self._below_start(skill)):
            return SAMPLE
        above = ["", *lineage(skill.folder)[:-1]]
        if not (around := [each for each in above if each in self._real]):
            return None
        if _SAMPLE_IN_SKILL.search(skill.folder.removeprefix(around[0]).removeprefix("/")):
            return SAMPLE
        if "skills" in parent(skill.folder).removeprefix(around[-1]).split("/"):
            return None
        # Anywhere else in a skill, a SKILL.md is an ordinary file unless it is plainly a skill.
        found = _report_on(skill).skill
        name = found and found.frontmatter.get("name")
        return None if isinstance(name, str) and _REAL_NAME.fullmatch(name) else SAMPLE

    def _merged(self, group: Sequence[SkillFolder]) -> SkillFolder:
        if not group[1:]:
            return group[0]
        first, *others = sorted(group, key=self.rank)
        aliases = [*first.aliases, *(a for each in others for a in (each.folder, *each.aliases))]
        return replace(first, aliases=tuple(sorted(aliases)))

    def _opening(self, skill: SkillFolder) -> int:
        return self._search.openings[skill.folder]

    def _is_declared(self, skill: SkillFolder) -> bool:
        declared, above = self._manifests.declared, parent(skill.folder)
        return skill.folder in declared or (above in declared and above not in self._real)

    def _is_hidden(self, skill: SkillFolder) -> bool:
        return "/." in f"/{self._below_start(skill)}"

    def _below_start(self, skill: SkillFolder) -> str:
        return skill.folder.removeprefix(self._search.start.folder).removeprefix("/")


def matching_patterns(skill: SkillFolder, patterns: Sequence[str]) -> list[str]:
    """Return the globs that match a skill's name, its folder, or a folder above it."""
    folders = lineage(skill.folder)
    texts = {*folders, *map(base_name, folders), name_of(skill) or ""} - {""}
    globs = {pattern: pattern.removeprefix("./").strip("/") for pattern in patterns}
    return [each for each, glob in globs.items() if any(fnmatchcase(t, glob) for t in texts)]


def name_of(skill: SkillFolder) -> str | None:
    """Return the name that a skill would have, for which only its SKILL.md is read."""
    return found.name if (found := _report_on(skill).skill) else None


def _grouped(
    skills: Iterable[SkillFolder], key: Callable[[SkillFolder], Hashable]
) -> list[list[SkillFolder]]:
    groups = defaultdict(list)
    for skill in skills:
        try:
            groups[True, key(skill)].append(skill)
        except (OSError, BundleError):  # It is like no other, and is reported when it is read.
            groups[False, skill.folder].append(skill)
    return list(groups.values())


def _skill_file(skill: SkillFolder) -> BundleFile:
    if not skill.skill_file:
        raise BundleError(f"there is no {SKILL_FILE}")
    file = skill.tree.file(skill.skill_file, SKILL_FILE)
    limits.check_sizes({file.path: file.size})
    return file


def _report_on(skill: SkillFolder) -> ValidationReport:
    try:
        return validate(Bundle((_skill_file(skill),), skill.folder_name))
    except (OSError, BundleError):
        return ValidationReport(())


def _skill_file_hash(skill: SkillFolder) -> str:
    return _skill_file(skill).sha256


def _name_and_digest(skill: SkillFolder) -> tuple[str | None, str]:
    return name_of(skill), skill.read().digest
