"""Reads a bundle's skill leniently, and reports everything that is wrong with it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from skillkit.bundle.files.bundle import Bundle
from skillkit.bundle.files.disk import open_bundle
from skillkit.bundle.files.paths import SKILL_FILE, is_skill_file
from skillkit.bundle.findings import Finding, InvalidSkillError
from skillkit.bundle.frontmatter.document import read_document
from skillkit.bundle.frontmatter.skill import Skill, read_skill
from skillkit.bundle.validation.rules import CHECKS, Subject
from skillkit.bundle.validation.targets import Target
from skillkit.errors import BundleError


@dataclass(frozen=True)
class Report:
    """`skill` is what could be understood despite the findings, or None if too little could."""

    skill: Skill | None
    findings: tuple[Finding, ...]
    name_line: int | None = None

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "warning")

    def require_valid(self) -> Skill:
        """The skill, for those who ship it: any error raises `InvalidSkillError`."""
        if self.errors:
            raise InvalidSkillError(self.errors)
        return self.require_readable()

    def require_readable(self) -> Skill:
        """The skill, for those who use it: raises `InvalidSkillError` only if there is none."""
        if self.skill is None:
            raise InvalidSkillError(self.errors)
        return self.skill


def validate(bundle: Bundle) -> Report:
    """What every reader of a skill must know. Of its files, only SKILL.md is read."""
    return _apply(CHECKS, bundle)


def review(bundle: Bundle, *, targets: Sequence[Target] = ()) -> Report:
    """All that `validate` finds, and what only the author can act on, such as broken links."""
    from skillkit.bundle.validation.authoring import (
        check_authoring,  # Readers need no Markdown parser.
    )

    return _apply([*CHECKS, lambda subject: check_authoring(subject, targets)], bundle)


def _apply(checks: Iterable[Callable[[Subject], Iterable[Finding]]], bundle: Bundle) -> Report:
    file = bundle.skill_file
    if file is None:
        return _report(None, [*bundle.findings, _no_skill_file(bundle)])
    try:
        document = read_document(file.path, file.read())
    except InvalidSkillError as failure:
        return _report(None, [*bundle.findings, *failure.findings])
    subject = Subject(bundle, document)
    broken = [finding for check in checks for finding in check(subject)]
    skill = read_skill(document, bundle.folder_name)
    name = document.key("name")
    name_line = document.line_of(name) if name else None
    return _report(skill, [*bundle.findings, *document.findings, *broken], name_line)


def validate_path(path: Path, *, targets: Sequence[Target] = ()) -> Report:
    """Review a folder, a SKILL.md or a zip. Failure to open it is a finding like any other."""
    try:
        with open_bundle(path) as bundle:
            return review(bundle, targets=targets)
    except BundleError as failure:
        return _report(None, [Finding.of_failure(failure)])


def _report(skill: Skill | None, findings: list[Finding], name_line: int | None = None) -> Report:
    distinct = dict.fromkeys(findings)  # A YAML alias repeats the findings of its anchor.
    ordered = sorted(distinct, key=lambda each: (each.file, each.line or 0))
    return Report(skill, tuple(ordered), name_line)


def _no_skill_file(bundle: Bundle) -> Finding:
    message = f"there is no {SKILL_FILE} at the top of the skill"
    remedy = f"Add a {SKILL_FILE} with a name and a description."
    for file in bundle.files:
        if is_skill_file(file.path.rpartition("/")[2]):
            remedy = f"There is one at {file.path}: give that folder alone."
            break
        if is_skill_file(file.path.rpartition(".")[0]):
            remedy = f"Rename {file.path} to {SKILL_FILE}."
            break
    return Finding.of("missing-skill-file", SKILL_FILE, None, message, remedy)
