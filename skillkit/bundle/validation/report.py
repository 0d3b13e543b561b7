"""Reads a bundle's skill leniently, and reports everything that is wrong with it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from skillkit.bundle.files.bundle import Bundle
from skillkit.bundle.files.disk import open_bundle
from skillkit.bundle.files.paths import SKILL_FILE, is_skill_file
from skillkit.bundle.findings import Finding, FindingReport, InvalidSkillError
from skillkit.bundle.frontmatter.document import read_document
from skillkit.bundle.frontmatter.skill import Skill, read_skill
from skillkit.bundle.validation.rules import check_frontmatter
from skillkit.bundle.validation.targets import Target
from skillkit.errors import BundleError


@dataclass(frozen=True)
class ValidationReport(FindingReport):
    """A skill's findings, and the `skill` itself if enough of it could be read."""

    skill: Skill | None = None
    name_line: int | None = None

    def require_valid(self) -> Skill:
        """Return the skill to someone who ships it, or raise `InvalidSkillError` on any error."""
        if self.errors:
            raise InvalidSkillError(self.errors)
        return self.require_readable()

    def require_readable(self) -> Skill:
        """Return the skill to someone who uses it, or raise `InvalidSkillError` if unreadable."""
        if self.skill is None:
            raise InvalidSkillError(self.errors)
        return self.skill


def validate(
    bundle: Bundle, *, for_author: bool = False, targets: Sequence[Target] = ()
) -> ValidationReport:
    """Report what every reader of a skill must know, for which only SKILL.md is read.

    `for_author` adds what only an author can act on: links, scripts and the `targets`' limits.
    """
    file = bundle.skill_file
    if file is None:
        return ValidationReport(_in_order([*bundle.findings, _no_skill_file(bundle)]))
    try:
        document = read_document(file.path, file.read())
    except InvalidSkillError as failure:
        return ValidationReport(_in_order([*bundle.findings, *failure.findings]))
    findings = [*bundle.findings, *document.findings]
    findings += check_frontmatter(document, bundle.folder_name)
    if for_author:
        from skillkit.bundle.validation.authoring import check_authoring  # Readers never need it.

        findings += check_authoring(bundle, document, targets)
    name_line = document.line_of(name) if (name := document.key("name")) else None
    skill = read_skill(document, bundle.folder_name)
    return ValidationReport(_in_order(findings), skill, name_line)


def validate_path(path: Path, *, targets: Sequence[Target] = ()) -> ValidationReport:
    """Validate a folder, a SKILL.md or a zip for its author. Failure to open it is a finding."""
    with ExitStack() as stack:
        return validate_files(lambda: stack.enter_context(open_bundle(path)), targets=targets)


def validate_files(
    read: Callable[[], Bundle], *, targets: Sequence[Target] = ()
) -> ValidationReport:
    """Validate the files that `read` returns for their author. Failure to read is a finding."""
    try:
        return validate(read(), for_author=True, targets=targets)
    except BundleError as failure:
        return ValidationReport((Finding.of_failure(failure),))


def _in_order(findings: list[Finding]) -> tuple[Finding, ...]:
    distinct = dict.fromkeys(findings)  # A YAML alias repeats the findings of its anchor.
    return tuple(sorted(distinct, key=lambda each: (each.file, each.line or 0)))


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
