"""The result of a scan."""

from dataclasses import dataclass

from skillkit.bundle.findings import Finding, InvalidSkillError


@dataclass(frozen=True)
class Waived:
    finding: Finding
    reason: str


@dataclass(frozen=True)
class ScanReport:
    """`findings` are those that stand. What the skill's author has waived is in `waived`."""

    findings: tuple[Finding, ...]
    waived: tuple[Waived, ...] = ()

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "warning")

    def require_safe(self) -> None:
        """Raise `InvalidSkillError` if a secret or hidden text stands."""
        if self.errors:
            raise InvalidSkillError(self.errors)
