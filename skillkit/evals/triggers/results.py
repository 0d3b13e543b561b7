"""Defines the results of a trigger run, and the figures that follow from them.

They are never saved with the results of evals, so nothing can publish one as such.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from pydantic import computed_field

from skillkit.evals.results import FrozenModel
from skillkit.evals.summary import Triggering, count_triggering
from skillkit.model.items import Item


class TriggerTrial(FrozenModel):
    number: int
    taken_by: tuple[str, ...]
    """The skills that were used in the first step that used any, in alphabetical order.

    The agent's own have its name before theirs, as in `claude:init`.
    """
    error: str | None
    """Why there is no outcome. Such a trial is neither right nor wrong."""
    out_of_steps: bool
    """The agent was stopped at the limit of steps, and had used no skill by then."""
    description_withheld: bool
    """Another vendor's agent showed the model only a part of the description, or none of it."""
    tokens: int
    steps: int
    transcript: list[Item]


class TriggerCase(FrozenModel):
    name: str
    prompt: str
    should_trigger: bool
    model_written: bool
    trials: list[TriggerTrial]

    @property
    def takers(self) -> Counter[tuple[str, ...]]:
        """How often each set of skills took the request. The empty set stands for none."""
        return Counter(trial.taken_by for trial in self.trials if trial.error is None)

    def as_expected(self, skill: str) -> int:
        """Count the trials in which `skill` was used if it should be, and otherwise was not."""
        return sum((skill in names) == self.should_trigger for names in self.takers.elements())


class Competitor(FrozenModel):
    name: str
    description: str
    digest: str


class TriggerRun(FrozenModel):
    format: Literal[1] = 1
    kind: Literal["triggers"] = "triggers"
    skill: str
    description: str
    agent: str
    agent_version: str | None
    model: str
    scripted: bool
    """A script stood in for the model, so the run is no evidence about the description."""
    planned: int
    competitors: list[Competitor]
    cases: list[TriggerCase]

    @property
    def trials(self) -> Sequence[TriggerTrial]:
        return [trial for case in self.cases for trial in case.trials]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def missing(self) -> int:
        """How many of the planned trials have not run, or ended in an error."""
        return self.planned - sum(trial.error is None for trial in self.trials)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def triggering(self) -> Triggering | None:
        """The skill counts as used even if others were used in the same step."""
        return count_triggering(
            [
                (case.should_trigger, self.skill in names)
                for case in self.cases
                for names in case.takers.elements()
            ]
        )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rate(self) -> float | None:
        """The share of the trials with an outcome that went as their case expects."""
        outcomes = self.planned - self.missing
        right = sum(case.as_expected(self.skill) for case in self.cases)
        return right / outcomes if outcomes else None
