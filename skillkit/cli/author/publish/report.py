"""What `skillkit publish` says that it would do, and that it did."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from skillkit import wire
from skillkit.bundle import DEFAULT_NAMESPACE, Finding
from skillkit.cli import output
from skillkit.cli.registry.wording import states
from skillkit.client.planning import Candidate, Step
from skillkit.errors import ConflictError


@dataclass(frozen=True)
class Outcome:
    """The version that has a candidate's content."""

    version: wire.Version
    default_number: str
    created: bool
    signed_by: str | None = None
    evaluation: wire.NewEvaluation | None = None


@dataclass(frozen=True)
class Failure:
    """A skill that is not published. `error` is a fault that no finding gives."""

    path: str
    name: str | None = None
    findings: Sequence[Finding] = ()
    error: str | None = None


def preview(
    steps: Sequence[Step],
    refusals: Mapping[Candidate, ConflictError],
    *,
    keep_default: bool,
    as_json: bool,
) -> bool:
    if as_json:
        planned = [_planned(step, keep_default) for step in steps]
        for step, entry in zip(steps, planned, strict=True):
            if step.candidate in refusals:
                entry.update(action="needs-eval", becomes_default=False)
        output.print_json({"published": [], "plan": planned})
    else:
        for step in steps:
            if step.candidate not in refusals:
                output.result(_forecast(step, keep_default))
    for candidate, refusal in refusals.items():
        output.error(f"{candidate.path}: {refusal}")
    conflicts = [step.candidate for step in steps if step.action == "label-conflict"]
    for candidate in conflicts:
        output.error(f"{candidate.path}: {label_conflict(candidate)}")
    output.note("Dry run: nothing was uploaded.")
    return not conflicts and not refusals


def print_totals(
    done: Sequence[Outcome], missing: Mapping[Candidate, str | None], *, as_json: bool
) -> None:
    """`missing` has the reason for each skill, or None if its turn never came."""
    output.note(_tally(done, list(missing)))
    if as_json:
        left = [
            asdict(Failure(str(each.path), each.name, error=why)) for each, why in missing.items()
        ]
        output.print_json({"published": list(map(_entry, done)), "failed": left})


def warn_of_downgrade(step: Step) -> None:
    if step.default and step.is_older_than_default:
        output.warn(
            f"{step.candidate.full_name}@{step.candidate.label} replaces the higher "
            f"{step.default.label} as the default. For a backport, publish with --no-default."
        )


def label_conflict(candidate: Candidate) -> ConflictError:
    command = ["skillkit", "version", str(candidate.path)]
    if candidate.namespace != DEFAULT_NAMESPACE:
        command += ["--namespace", candidate.namespace]
    return ConflictError(
        f"{candidate.full_name}@{candidate.label} was already published with other content",
        hint=f"Raise the version. For a suggestion, run: {shlex.join(command)}",
    )


def _forecast(step: Step, keep_default: bool) -> str:
    candidate = step.candidate
    number = f"@{step.existing.version}" if step.existing else ""
    details = [candidate.label] if candidate.label else []
    if step.needs_review:
        details.append("waits for review")
    if step.takes_default(keep_default=keep_default):
        details.append("the default once approved" if step.needs_review else "becomes the default")
    elif step.default:
        details.append(f"the default stays @{step.default.version}")
    action = step.action.replace("-", " ").capitalize()
    return f"{action}: {candidate.full_name}{number} ({', '.join(details)})"


def _planned(step: Step, keep_default: bool) -> dict[str, object]:
    candidate = step.candidate
    return {
        "path": str(candidate.path),
        "namespace": candidate.namespace,
        "name": candidate.name,
        "label": candidate.label,
        "digest": candidate.digest,
        "action": step.action,
        "version": step.existing.version if step.existing else None,
        "becomes_default": step.takes_default(keep_default=keep_default) and not step.needs_review,
        "needs_review": step.needs_review,
    }


def summary(outcome: Outcome) -> str:
    version = outcome.version
    details = [version.label] if version.label else []
    is_default = outcome.default_number == version.version
    if state := states(version):
        details += state
    else:
        details.append(
            "default" if is_default else f"the default is still @{outcome.default_number}"
        )
    if outcome.signed_by:
        details.append("signed")
    if outcome.evaluation:
        details.append("scripted eval attached" if outcome.evaluation.scripted else "eval attached")
    return (
        f"{'Published' if outcome.created else 'Unchanged'} {version.namespace}/{version.name}"
        f"@{version.version} ({', '.join(details)}) {version.skill_id}"
    )


def _tally(outcomes: Sequence[Outcome], missing: Sequence[Candidate]) -> str:
    created = sum(outcome.created for outcome in outcomes)
    tally = f"{created:,} published, {len(outcomes) - created:,} unchanged"
    if not missing:
        return tally
    return f"{tally}, {len(missing):,} not published: {', '.join(each.name for each in missing)}"


def _entry(outcome: Outcome) -> dict[str, object]:
    fields = outcome.version.model_dump(
        include={"name", "version", "digest", "namespace", "label", "review"}
    )
    if outcome.signed_by:
        fields["signed_by"] = outcome.signed_by
    if outcome.evaluation:
        fields["evaluation"] = outcome.evaluation.model_dump(mode="json")
    return {"id": outcome.version.skill_id, **fields, "created": outcome.created}
