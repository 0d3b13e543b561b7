"""What can be wrong with a skill: the table of rules, and a finding against one of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from skillkit.errors import BundleError, LimitError

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Rule:
    """A rule that a skill can break. `fixable` says that `validate --fix` repairs simple cases.

    An error means that agents will drop or misread the skill, or that it is unsafe to ship.
    A warning means that it departs from the specification or from good practice, but works.
    """

    severity: Severity
    summary: str
    fixable: bool = False


RULES: dict[str, Rule] = {
    # The files
    "unreadable": Rule("error", "A file, a folder or the zip cannot be read."),
    "past-limit": Rule("error", "The skill is past a limit on size or number of files."),
    "bad-link": Rule("error", "A symbolic link is broken, loops or leaves the skill."),
    "bad-path": Rule("error", "A file's name cannot be stored on every system."),
    "path-collision": Rule("error", "Two paths differ only in letter case or accents."),
    "missing-skill-file": Rule("error", "There is no SKILL.md at the top of the skill."),
    "skill-file-case": Rule("warning", "SKILL.md is named in another letter case.", fixable=True),
    # The text of SKILL.md
    "not-utf8": Rule("error", "SKILL.md is not saved as UTF-8."),
    "byte-order-mark": Rule("warning", "SKILL.md starts with a byte order mark.", fixable=True),
    "line-ends": Rule("warning", "The lines of SKILL.md end in CR alone.", fixable=True),
    "missing-frontmatter": Rule("error", "SKILL.md has no frontmatter."),
    "late-frontmatter": Rule("error", "Something comes before the frontmatter.", fixable=True),
    "bad-fence": Rule("error", "The frontmatter is not between two lines of ---.", fixable=True),
    "space-after-fence": Rule("warning", "Blank space follows a line of ---.", fixable=True),
    "unclosed-frontmatter": Rule("error", "The frontmatter has no closing line."),
    "frontmatter-limit": Rule("error", "The frontmatter is too large or nested too deeply."),
    "invalid-yaml": Rule("error", "The frontmatter is not a YAML map."),
    "bad-spacing": Rule("error", "A space or a colon is missing or not plain.", fixable=True),
    "wrapped-value": Rule("error", "A value goes on in a line with no indent.", fixable=True),
    "unquoted-colon": Rule("error", "A value with a colon in it has no quotes.", fixable=True),
    "unquoted-value": Rule("error", "A value with YAML punctuation has no quotes.", fixable=True),
    "duplicate-key": Rule("error", "A key is set twice."),
    "cut-at-hash": Rule("warning", "YAML takes the end of a value for a comment.", fixable=True),
    "curly-quotes": Rule("warning", "A value is in curly quotes.", fixable=True),
    "key-case": Rule("error", "The key of the name or description has capitals.", fixable=True),
    # The fields
    "missing-name": Rule("error", "There is no name.", fixable=True),
    "invalid-name": Rule("error", "The name is not lowercase words with hyphens.", fixable=True),
    "lookalike-name": Rule("warning", "The name looks like an ASCII name, but has other letters."),
    "folder-mismatch": Rule("warning", "The name differs from the folder's."),
    "missing-description": Rule("error", "There is no description."),
    "invalid-description": Rule("error", "The description is not plain text.", fixable=True),
    "long-description": Rule("warning", "The description has more than 1,024 characters."),
    "invalid-field": Rule("warning", "An optional field has the wrong type or length."),
    "invalid-version": Rule("warning", "The version is not a semantic version."),
    "version-mismatch": Rule("warning", "The two places for a version disagree."),
    "unknown-key": Rule("warning", "Neither the specification nor a known agent has this key."),
    "invalid-access": Rule("warning", "A request for network, secrets or skills is malformed."),
    "bare-requirement": Rule("warning", "A required skill is named without its namespace."),
    # What only an author is told
    "broken-link": Rule("warning", "A Markdown link names a file that the skill does not ship."),
    "outside-link": Rule("warning", "A Markdown link leads to a file outside the skill."),
    "not-executable": Rule("warning", "A script has a shebang but cannot be run.", fixable=True),
    "script-line-ends": Rule("warning", "A script with a shebang has Windows line ends."),
    "long-body": Rule("warning", "The body has more than 500 lines or about 5,000 tokens."),
    "duplicate-name": Rule("warning", "Two of the skills that were checked have one name."),
    "overlap": Rule("warning", "Skills that were checked together describe the same job."),
    # What one consumer asks for
    "target-limit": Rule("error", "The skill is past a limit of the chosen target."),
    "target-name": Rule("warning", "The chosen target may not take a name that is not ASCII."),
    "target-key": Rule("warning", "The chosen target does not act on a key."),
}
_FINDINGS_IN_MESSAGE = 20


@dataclass(frozen=True)
class Finding:
    """A problem in a skill. `file` is relative to the skill, and `line` counts from 1."""

    rule: str
    severity: Severity
    file: str
    line: int | None
    message: str
    remedy: str

    @classmethod
    def of(cls, rule: str, file: str, line: int | None, message: str, remedy: str) -> "Finding":
        """Return a finding with the severity that `RULES` gives its rule."""
        return cls(rule, RULES[rule].severity, file, line, message, remedy)

    @classmethod
    def of_failure(cls, failure: BundleError) -> "Finding":
        """Return the finding for a skill that could not be opened or read."""
        rule = "past-limit" if isinstance(failure, LimitError) else "unreadable"
        return cls.of(rule, ".", None, failure.message, failure.hint or "")

    @property
    def place(self) -> str:
        """Return the file, and its line if the finding has one."""
        return f"{self.file}:{self.line}" if self.line else self.file

    def __str__(self) -> str:
        return f"{self.place}: {self.severity}[{self.rule}] {self.message}"


@dataclass(frozen=True)
class FindingReport:
    """The findings of one check of a skill."""

    findings: tuple[Finding, ...]

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "warning")


class InvalidSkillError(BundleError):
    """A skill has errors, which are in `findings`."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        shown = self.findings[:_FINDINGS_IN_MESSAGE]
        lines = ["the skill is not valid", *(f"{each}\n  {each.remedy}" for each in shown)]
        if hidden := len(self.findings) - len(shown):
            lines.append(f"and {hidden:,} more")
        super().__init__("\n".join(lines))
