"""The eval results that publishers attach to versions."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from skillkit.errors import ConflictError
from skillkit.wire.base import Digest, Name, UnixTime, Wire
from skillkit.wire.skills import Version

Count = Annotated[int, Field(ge=0, le=1_000_000)]
Share = Annotated[float, Field(ge=0, le=1)]
Change = Annotated[float, Field(ge=-1, le=1)]

MAX_EVALUATIONS = 32
OWN_AGENT = "skillkit"
EVAL_COMMAND = "skillkit eval PATH"
WHICH_PATH = "PATH is a folder with exactly this version's content."


def _printable(text: str) -> str:
    # Not a pattern: tools that read the OpenAPI description cannot parse Unicode classes.
    if not text.isprintable():
        raise ValueError("it must be one line of printable characters")
    return text


ShortLine = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_printable)]


class Score(Wire):
    """The outcome of one arm of an eval, which is the candidate or the baseline."""

    passes: Count
    trials: Count = Field(description="Those that passed or failed.")
    errors: Count = Field(description="Further trials, which had no outcome.")
    interval: tuple[Share, Share] | None = Field(description="95%, of the pass rate.")

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.passes > self.trials:
            raise ValueError("there are more passes than trials")
        return self

    def __str__(self) -> str:
        return f"{self.passes} of {self.trials}"


class NewEvaluation(Wire):
    """What a publisher says that `skillkit eval` found. The registry cannot check it."""

    digest: Digest = Field(description="Of the content that was evaluated.")
    agent: Name = Field(default=OWN_AGENT, description="That ran the trials, such as `codex`.")
    agent_version: ShortLine | None = None
    model: ShortLine
    scripted: bool = Field(description="A script stood in for the model.")
    model_graded: bool = Field(description="A model judged some of the checks.")
    started_at: UnixTime
    cases: Count
    trials_per_case: Count | None = Field(default=None, description="In each arm.")
    unchecked_cases: bool = Field(
        default=False, description="A model wrote some of the cases, and nobody has checked them."
    )
    candidate: Score
    pooled: Score | None = Field(
        default=None,
        description="The candidate's, over this run and the earlier ones that it repeats, if any.",
    )
    baseline: Score
    baseline_digest: Digest | None = Field(description="Null if the baseline had no skill.")
    difference_interval: tuple[Change, Change] | None = Field(description="95%.")
    p_value: Share | None
    verdict: Literal["better", "worse", "inconclusive"]

    @property
    def flaw(self) -> str | None:
        """The reason that this result does not meet `require_eval`, or None if it does."""
        if self.scripted:
            return "a script stood in for the model, so it is no evidence"
        if self.candidate.errors or self.baseline.errors:
            return "some trials ended in an error"
        return None if self.candidate.trials else "no trial passed or failed"

    @property
    def is_regression(self) -> bool:
        """Whether a real model did clearly worse with this content than with the baseline."""
        return self.verdict == "worse" and not self.scripted

    @property
    def precedence(self) -> tuple[bool, bool, bool, bool, int]:
        """A sort key for a version's results, of which the greatest stands for the version.

        A regression comes before all else, so that no other run can hide it.
        """
        trials = self.candidate.trials + self.baseline.trials
        checked = not self.unchecked_cases
        return self.is_regression, self.flaw is None, not self.scripted, checked, trials

    def supersedes(self, old: "NewEvaluation") -> bool:
        """Return whether this result takes the place of an earlier one of the same content.

        It must be of the same kind and no smaller, and only a regression replaces a regression.
        """
        kind = attrgetter("agent", "model", "baseline_digest", "flaw", "unchecked_cases")
        hides = old.is_regression and not self.is_regression
        is_smaller = self.candidate.trials < old.candidate.trials
        return kind(self) == kind(old) and not (hides or is_smaller)

    @property
    def needs_gate_support(self) -> bool:
        """Whether a registry without `eval-gates` would pass it off as something that it is not."""
        return self.agent != OWN_AGENT or self.unchecked_cases

    @property
    def setting(self) -> str:
        return f"{self.model} in {self.agent}"

    @property
    def against(self) -> str:
        return "another version" if self.baseline_digest else "no skill"

    @property
    def finding(self) -> str:
        verdict = "scripted" if self.scripted else self.verdict
        return f"{verdict}: {self.candidate} passed, against {self.baseline} with {self.against}"


class Evaluation(NewEvaluation):
    reported_by: str
    created_at: UnixTime
    baseline_version: Version | None = Field(
        default=None, description="The version with the baseline's digest, if the caller sees one."
    )

    @property
    def against(self) -> str:
        if version := self.baseline_version:
            return f"{version.pin} ({version.shown_label})" if version.label else version.pin
        # An older registry does not look for the version, and leaves out the field.
        if self.baseline_digest and "baseline_version" in self.model_fields_set:
            return "an unpublished or private version"
        return super().against


class Evaluations(Wire):
    """A version's results, newest first."""

    data: list[Evaluation] = Field(max_length=MAX_EVALUATIONS)


def retained(results: Iterable[NewEvaluation]) -> list[NewEvaluation]:
    """Return the results that are left if they arrive in this order."""
    kept: list[NewEvaluation] = []
    for result in results:
        kept = [*(each for each in kept if not result.supersedes(each)), result]
    return kept


def eval_required(subject: str, result: NewEvaluation | None, *, hint: str = "") -> ConflictError:
    """Build the error of a namespace with `require_eval`. `result` is one that does not count."""
    lack = f"this one does not count: {result.flaw}" if result else "it has none"
    return ConflictError(
        f"{subject} needs an eval result to become the default, and {lack}",
        hint=f"Run `{EVAL_COMMAND}` on a real model, then publish with --eval. {hint}".strip(),
    )
