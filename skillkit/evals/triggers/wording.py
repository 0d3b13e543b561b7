"""Puts a trigger run in words that tell an author what to reword."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from skillkit.evals import wording
from skillkit.evals.triggers.results import TriggerCase, TriggerRun, TriggerTrial
from skillkit.text import count, listing

NONE = "no skill"


def trial_outcome(trial: TriggerTrial) -> str:
    return (
        _names(trial.taken_by) if trial.error is None else f"error: {' '.join(trial.error.split())}"
    )


def _names(skills: Sequence[str]) -> str:
    return listing(skills, 3).replace(", ", " + ") or NONE


def takers(case: TriggerCase) -> str:
    """Say who took a request how often, such as `pdf 2/3, docx + pdf 1/3`."""
    outcomes = case.takers.total()
    parts = [
        f"{_names(names)} {times}/{outcomes}"
        for names, times in sorted(case.takers.items(), key=lambda each: (-each[1], each[0]))
    ]
    if errors := len(case.trials) - outcomes:
        parts.append(count(errors, "error"))
    return ", ".join(parts) or "not run"


def outcome(run: TriggerRun, case: TriggerCase) -> str:
    if not (outcomes := case.takers.total()):
        return wording.NOTHING
    if case.as_expected(run.skill) == outcomes:
        return "ok"
    return "missed" if case.should_trigger else "false alarm"


def rivals(run: TriggerRun) -> Iterator[tuple[str, str]]:
    """Yield each other skill that took requests meant for this one, and a sentence on which."""
    lost: dict[str, set[str]] = defaultdict(set)
    shared: dict[str, set[str]] = defaultdict(set)
    for case in (case for case in run.cases if case.should_trigger):
        for names in case.takers:
            for name in set(names) - {run.skill}:
                (shared if run.skill in names else lost)[name].add(case.name)
    for name in sorted({*lost, *shared}, key=lambda name: (-len(lost[name]), name)):
        deeds = [f"took {_cases(run, lost[name])} from {run.skill}"] if lost[name] else []
        if shared[name]:
            deeds.append(f"was opened along with {run.skill} for {_cases(run, shared[name])}")
        yield name, f"{name} {', and '.join(deeds)}."


def _cases(run: TriggerRun, names: Collection[str]) -> str:
    return listing([case.name for case in run.cases if case.name in names])


def description_of(run: TriggerRun, name: str) -> str:
    known = {each.name: each.description for each in run.competitors} | {run.skill: run.description}
    return known.get(name, f"(This skill is built into {run.agent}.)")


def own_faults(run: TriggerRun) -> list[str]:
    """Say where the description is too narrow or too wide, whatever the competitors'."""
    unclaimed = [case.name for case in run.cases if case.should_trigger and case.takers[()]]
    unwanted = [case.name for case in run.cases if outcome(run, case) == "false alarm"]
    lines = [f"No skill took {listing(unclaimed)}, which {run.skill} should."] if unclaimed else []
    if unwanted:
        lines.append(f"{run.skill} took {listing(unwanted)}, which it should not.")
    return lines


def caveats(run: TriggerRun) -> Iterator[str]:
    if run.scripted:
        yield "The model was scripted: this run is no evidence of how a real one chooses."
    if any(case.model_written for case in run.cases):
        yield wording.MODEL_WRITTEN
    trials = run.trials
    if len(trials) < run.planned:
        yield f"Incomplete: {len(trials)} of {run.planned} trials ran."
    if errors := sum(trial.error is not None for trial in trials):
        yield f"{errors} of {len(trials)} trials ended in an error, and count for nothing."
    if any(trial.description_withheld for trial in trials):
        yield (
            f"{run.agent} left out all or part of the description when it listed {run.skill} for "
            "the model, so rewording it may change nothing here. The name counts all the more."
        )
    if stopped := sum(trial.out_of_steps for trial in trials):
        yield (
            f"{stopped} of {len(trials)} trials were stopped before the agent had used a skill or "
            f"answered, and count as {NONE}. --max-steps gives it longer."
        )
