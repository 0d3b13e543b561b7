"""Defines an eval's results, as they are saved and reported."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from skillkit.model.items import Item

ArmName = Literal["candidate", "baseline"]


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class CheckResult(FrozenModel):
    description: str
    passed: bool
    detail: str = ""
    model_graded: bool = False
    about_triggering: bool = False
    """Such a check is left out of the pass rate: with no skill, it could never pass."""


class Trial(FrozenModel):
    case: str
    arm: ArmName
    number: int
    error: str | None = None
    """Why there is no outcome, such as an endpoint that failed. It counts for neither side."""
    checks: list[CheckResult] = []
    skill_used: bool | None = None
    """This is None in an arm with no skill."""
    should_trigger: bool | None = None
    answer: str = ""
    tokens: int = 0
    steps: int = 0
    seconds: float = 0
    transcript: list[Item] = []

    @property
    def passed(self) -> bool | None:
        """Whether the checks passed, or None after an error or if all are about triggering."""
        outcomes = [check.passed for check in self.checks if not check.about_triggering]
        return all(outcomes) if outcomes and self.error is None else None


class Arm(FrozenModel):
    title: str
    digest: str | None
    """This is None for the arm with no skill."""


class Run(FrozenModel):
    format: Literal[1] = 1
    id: str
    skill: str
    model: str
    agent: str = "skillkit"
    agent_version: str | None = None
    """This is the version of another vendor's program, and None for skillkit's own loop."""
    scripted: bool
    """A script stood in for the model, so the run is no evidence that the skill helps."""
    started_at: int
    candidate: Arm
    baseline: Arm
    planned: int
    """How many trials make the run complete."""
    all_cases: bool = True
    """This is False if only some cases were chosen. Such a run cannot stand for the skill."""
    model_written: bool = False
    """A model wrote some of the cases, and the author has not marked them as checked."""
    trials: list[Trial] = []

    @property
    def missing(self) -> int:
        """How many of the planned trials have not run, or ended in an error."""
        return self.planned - sum(trial.error is None for trial in self.trials)
