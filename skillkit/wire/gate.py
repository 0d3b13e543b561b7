"""The eval gate: what a namespace asks of a version's results before it becomes the default.

The registry and `publish --dry-run` both decide with `EvalGate.gate_refusal`.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from skillkit.errors import ConflictError
from skillkit.text import count
from skillkit.wire.base import Name, Wire
from skillkit.wire.evaluations import (
    EVAL_COMMAND,
    OWN_AGENT,
    NewEvaluation,
    Score,
    Share,
    ShortLine,
)
from skillkit.wire.skills import Version

MAX_MIN_TRIALS = 1000
TRIALS_TO_COMPARE = 6
"""With this many in each arm, a run can say `worse` however they are spread over its cases."""
FOR_ONE_CASE = "--trials is for each case, so with several cases fewer will do."


def _distinct(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _one_name(text: str) -> str:
    if "," in text or text != text.strip():
        raise ValueError("give each model by itself, with no comma and no space around it")
    return text


MinTrials = Annotated[int, Field(ge=0, le=MAX_MIN_TRIALS)]
_Model = Annotated[ShortLine, AfterValidator(_one_name)]
# Few enough that one version has room for a result on each.
AgentNames = Annotated[list[Name], Field(max_length=8), AfterValidator(_distinct)]
ModelNames = Annotated[list[_Model], Field(max_length=8), AfterValidator(_distinct)]


class EvalGate(Wire):
    """The gate's settings. It asks for nothing while all have their defaults."""

    eval_min_trials: MinTrials = Field(default=0, description="With the skill, over all cases.")
    eval_min_pass: Share = Field(default=0.0, description="The least pass rate.")
    eval_no_regression: bool = Field(default=False, description="Against the default version.")
    eval_agents: AgentNames = Field(default=[], description="Each needs a result. Empty for any.")
    eval_models: ModelNames = Field(default=[], description="Each needs a result. Empty for any.")

    @property
    def gate_summary(self) -> str:
        """The conditions in words, or "" if there are none."""
        conditions = [
            self.eval_min_trials and f"at least {count(self.eval_min_trials, 'trial')}",
            self.eval_min_pass and f"a pass rate of {_percent(self.eval_min_pass)} or more",
            self.eval_no_regression and "no regression against the default",
            self.eval_agents and f"in {' and '.join(self.eval_agents)}",
            self.eval_models and f"on {' and '.join(self.eval_models)}",
        ]
        return ", ".join(str(each) for each in conditions if each)

    def gate_refusal(
        self, subject: str, results: Sequence[NewEvaluation], default: Version | None, hint: str
    ) -> ConflictError | None:
        """Return why a version with these results may not replace `default`, if it may not.

        `hint` says what to do once the missing evals have run.
        """
        if not self.gate_summary:
            return None
        headline = f"{subject} does not meet its namespace's eval gate ({self.gate_summary}):"
        relevant = [each for each in results if self._covers(each)]
        if self.eval_no_regression and (worse := [e for e in relevant if e.is_regression]):
            return ConflictError(
                _indented(headline, [f"{each.setting}: {each.finding}" for each in worse]),
                hint="No other run undoes that. Mend the skill, then evaluate it.",
            )
        # Nobody can load a default that is blocked, so nobody could run an eval against it.
        baseline = default if self.eval_no_regression and default and default.served else None
        check = _Check(self, relevant, baseline, _cases_with_outcomes(results))
        if not (shortfalls := list(check.shortfalls())):
            return None
        commands = _distinct([each.command for each in shortfalls])
        advice = []
        if any(check.low_score(each) for each in relevant if not each.flaw):
            advice.append("Mend the skill first: a repeated run is counted with the earlier ones.")
        if relevant and all(each.unchecked_cases for each in relevant):
            advice.append("Check the cases first, and delete their written_by_model line.")
        advice.append(_indented("Run, on a real model:", commands, depth=4))
        if check.cases is None and check.least_trials > 1:
            advice.append(FOR_ONE_CASE)
        return ConflictError(
            _indented(headline, _distinct([each.lack for each in shortfalls])),
            hint="\n  ".join([*advice, hint]),
        )

    def _covers(self, result: NewEvaluation) -> bool:
        agents, models = self.eval_agents or [result.agent], self.eval_models or [result.model]
        return result.agent in agents and result.model in models


class _Shortfall(NamedTuple):
    lack: str
    command: str


@dataclass(frozen=True)
class _Check:
    """One version's results on the gate's agents and models, held against its conditions."""

    gate: EvalGate
    results: Sequence[NewEvaluation]
    baseline: Version | None
    cases: float | None

    @property
    def least_trials(self) -> int:
        return max(self.gate.eval_min_trials, TRIALS_TO_COMPARE if self.baseline else 1)

    def shortfalls(self) -> Iterator[_Shortfall]:
        """Yield one for each named agent and model that no single result satisfies."""
        agents, models = self.gate.eval_agents, self.gate.eval_models
        # Where nothing has run yet, the commands pair agents with models in the order given.
        for index, agent in enumerate(agents):
            own = [each for each in self.results if each.agent == agent]
            yield from self._shortfall(own, f"in {agent}", agent, _nth(models, index))
        for index, model in enumerate(models):
            own = [each for each in self.results if each.model == model]
            yield from self._shortfall(own, f"on {model}", _nth(agents, index), model)
        if not agents and not models:
            yield from self._shortfall(self.results, "at all", None, None)

    def _shortfall(
        self, results: Sequence[NewEvaluation], where: str, agent: str | None, model: str | None
    ) -> Iterator[_Shortfall]:
        if not results:
            command = self._command(agent, model, self.least_trials)
            yield _Shortfall(f"there is no result {where}", command)
            return
        closest = min(results, key=self._distance)
        if faults := self._faults(closest):
            low = self.low_score(closest)
            trials = max(self.least_trials, low.trials if low else 0)
            agent = closest.agent if agent or closest.agent != OWN_AGENT else None
            command = self._command(agent, model if closest.scripted else closest.model, trials)
            yield _Shortfall(f"{closest.setting}: {'; '.join(faults)}", command)

    def _distance(self, result: NewEvaluation) -> tuple[bool, int, int]:
        return result.scripted, len(self._faults(result)), -result.candidate.trials

    def _faults(self, result: NewEvaluation) -> list[str]:
        if result.flaw:
            return [result.flaw]
        faults, score = [], result.candidate
        if result.unchecked_cases:
            faults.append("its model-written cases must be checked first")
        if score.trials < self.least_trials:
            faults.append(f"it has {count(score.trials, 'trial')}, and needs {self.least_trials}")
        elif self.baseline and result.baseline.trials < TRIALS_TO_COMPARE:
            faults.append(f"its baseline needs {TRIALS_TO_COMPARE} trials to show a regression")
        if low := self.low_score(result):
            runs = "" if low == score else "over more runs, "
            faults.append(f"{runs}{low} passed, which is below {_percent(self.gate.eval_min_pass)}")
        if self.baseline and result.baseline_digest != self.baseline.digest:
            faults.append(f"it was not run against the default, {self.baseline.pin}")
        return faults

    def low_score(self, result: NewEvaluation) -> Score | None:
        """Return the largest real score in the same agent and model, if its rate is too low.

        That keeps a lucky run from hiding the others, whatever their baselines are.
        """
        scores = [
            each.pooled or each.candidate
            for each in self.results
            if (each.agent, each.model) == (result.agent, result.model)
            and (each is result or not (each.scripted or each.unchecked_cases))
        ]
        largest = max(scores, key=lambda score: (score.trials, score.passes))
        is_low = largest.trials and largest.passes / largest.trials < self.gate.eval_min_pass
        return largest if is_low else None

    def _command(self, agent: str | None, model: str | None, trials: int) -> str:
        flags = {
            "--agent": agent,
            "--model": model,
            "--trials": str(ceil(trials / (self.cases or 1))) if trials > 1 else None,
            "--against": self.baseline.pin if self.baseline else None,
        }
        words = [word for flag, value in flags.items() if value for word in (flag, value)]
        return f"{EVAL_COMMAND} {shlex.join(words)}".strip()


def _cases_with_outcomes(results: Sequence[NewEvaluation]) -> float | None:
    """Return how many of the skill's cases pass or fail. Some check only that it triggers."""
    counts = [e.candidate.trials / e.trials_per_case for e in results if e.trials_per_case]
    return max(counts, default=None)


def _nth(names: Sequence[str], index: int) -> str | None:
    return names[index % len(names)] if names else None


def _percent(rate: float) -> str:
    return f"{rate * 100:g}%"


def _indented(headline: str, lines: Sequence[str], depth: int = 2) -> str:
    return f"\n{' ' * depth}".join([headline, *lines])
