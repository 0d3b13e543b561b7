"""The review queue, and decisions on it."""

from typing import Literal

from pydantic import Field

from skillkit.bundle.findings import RULES
from skillkit.wire.base import Problem, Wire
from skillkit.wire.evaluations import Evaluation
from skillkit.wire.skills import Version


class Finding(Wire):
    """What the scan or validation found in a version when it was published."""

    rule: str
    severity: str
    file: str
    line: int | None
    message: str
    waived: str | None = Field(default=None, description="The waiver's reason, if it has one.")

    @property
    def by_scan(self) -> bool:
        """Whether it is about safety. The findings of validation are about form."""
        return self.rule not in RULES

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class PendingVersion(Version):
    """A version in the review queue."""

    findings: list[Finding] | None = Field(default=None, description="An older registry has none.")
    evaluation: Evaluation | None = Field(
        default=None, description="The result that stands for it, which is any that says `worse`."
    )
    evaluations: list[Evaluation] = Field(
        default=[], description="The result that stands for each agent and model."
    )

    @property
    def scan_findings(self) -> list[Finding]:
        return [each for each in self.findings or () if each.by_scan]

    @property
    def has_regression(self) -> bool:
        return self.evaluation is not None and self.evaluation.is_regression


QueueName = Literal["pending", "rejected"]
Verdict = Literal["approve", "reject"]

MAX_DECISIONS_PER_REQUEST = 1000


class Decision(Wire):
    """The outcome for one version of a batch, which is its new record or an error."""

    id: str
    version: Version | None = None
    error: Problem | None = None


class Decisions(Wire):
    """The reply to `POST /v1/reviews`, in the order asked."""

    data: list[Decision]
