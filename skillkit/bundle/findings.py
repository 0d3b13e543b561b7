"""What can be wrong with a skill: the table of rules, and a finding against one of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from skillkit.errors import BundleError

Severity = Literal["error", "warning"]

# An error: agents will drop or misread the skill, or it is unsafe to ship.
# A warning: the skill departs from the specification or from good practice, but works.
RULES: dict[str, Severity] = {
    # The files
    "unreadable": "error",
    "past-limit": "error",
    "bad-link": "error",
    "bad-path": "error",
    "path-collision": "error",
    "missing-skill-file": "error",
    "skill-file-case": "warning",
    # The text of SKILL.md
    "not-utf8": "error",
    "byte-order-mark": "warning",
    "missing-frontmatter": "error",
    "late-frontmatter": "error",
    "unclosed-frontmatter": "error",
    "frontmatter-limit": "error",
    "invalid-yaml": "error",
    "unquoted-colon": "error",
    "unquoted-value": "error",
    "duplicate-key": "error",
    "cut-at-hash": "warning",
    # The fields
    "missing-name": "error",
    "invalid-name": "error",
    "folder-mismatch": "warning",
    "missing-description": "error",
    "invalid-description": "error",
    "long-description": "warning",
    "invalid-field": "warning",
    "invalid-version": "warning",
    "version-mismatch": "warning",
    "unknown-key": "warning",
}
_FINDINGS_IN_MESSAGE = 20


@dataclass(frozen=True)
class Finding:
    """One problem. `file` is relative to the skill; `line` counts from 1, if there is one."""

    rule: str
    severity: Severity
    file: str
    line: int | None
    message: str
    remedy: str

    @classmethod
    def of(cls, rule: str, file: str, line: int | None, message: str, remedy: str) -> "Finding":
        """A finding with the severity that `RULES` gives its rule."""
        return cls(rule, RULES[rule], file, line, message, remedy)

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.severity}[{self.rule}] {self.message}"


class InvalidSkillError(BundleError):
    """A skill has errors, which are in `findings`."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        shown = self.findings[:_FINDINGS_IN_MESSAGE]
        lines = ["the skill is not valid", *(f"{each}\n  {each.remedy}" for each in shown)]
        if hidden := len(self.findings) - len(shown):
            lines.append(f"and {hidden:,} more")
        super().__init__("\n".join(lines))
