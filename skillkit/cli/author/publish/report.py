"""What `skillkit publish` says that it would do, and that it did."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from skillkit import wire
from skillkit.bundle import DEFAULT_NAMESPACE, Finding
from skillkit.cli import output
from skillkit.cli.registry.wording import states
from skillkit.client.planning import PublishStep, Upload
from skillkit.errors import ConflictError


@dataclass(frozen=True)
class Outcome:
    """The published version that holds a upload's content, whether new or unchanged."""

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
    steps: Sequence[PublishStep],
    refusals: Mapping[Upload, ConflictError],
    *,
    keep_default: bool,
    as_json: bool,
) -> bool:
    """Print what would be done, and return whether all of it would succeed."""
    if as_json:
        plan = [_plan_as_json(step, keep_default, step.upload in refusals) for step in steps]
        output.print_json({"published": [], "plan": plan})
    else:
        for step in steps:
            if step.upload not in refusals:
                output.result(_plan_line(step, keep_default))
    conflicts = [step.upload for step in steps if step.action == "label-conflict"]
    errors = [*refusals.items(), *((each, label_conflict(each)) for each in conflicts)]
    for upload, error in errors:
        output.error(f"{upload.path}: {error}")
    output.note("Dry run: nothing was uploaded.")
    return not errors


def print_totals(
    done: Sequence[Outcome], missing: Mapping[Upload, str | None], *, as_json: bool
) -> None:
    """Print the totals. `missing` has why each skill failed, or None if it was never tried."""
    created = sum(outcome.created for outcome in done)
    totals = f"{created:,} published, {len(done) - created:,} unchanged"
    if missing:
        totals += f", {len(missing):,} not published: {', '.join(each.name for each in missing)}"
    output.note(totals)
    if as_json:
        left = [
            asdict(Failure(str(each.path), each.name, error=why)) for each, why in missing.items()
        ]
        output.print_json({"published": list(map(_outcome_as_json, done)), "failed": left})


def warn_of_downgrade(step: PublishStep) -> None:
    if step.default and step.is_older_than_default:
        output.warn(
            f"{step.upload.full_name}@{step.upload.label} replaces the higher "
            f"{step.default.label} as the default. For a backport, publish with --no-default."
        )


def label_conflict(upload: Upload) -> ConflictError:
    command = ["skillkit", "version", str(upload.path)]
    if upload.namespace != DEFAULT_NAMESPACE:
        command += ["--namespace", upload.namespace]
    return ConflictError(
        f"{upload.full_name}@{upload.label} was already published with other content",
        hint=f"Raise the version. For a suggestion, run: {shlex.join(command)}",
    )


def _plan_line(step: PublishStep, keep_default: bool) -> str:
    upload = step.upload
    number = f"@{step.existing.version}" if step.existing else ""
    details = [upload.label] if upload.label else []
    if step.needs_review:
        details.append("waits for review")
    if step.takes_default(keep_default=keep_default):
        details.append("the default once approved" if step.needs_review else "becomes the default")
    elif step.default:
        details.append(f"the default stays @{step.default.version}")
    action = step.action.replace("-", " ").capitalize()
    return f"{action}: {upload.full_name}{number} ({', '.join(details)})"


def _plan_as_json(step: PublishStep, keep_default: bool, needs_eval: bool) -> dict[str, object]:
    upload, is_held = step.upload, needs_eval or step.needs_review
    return {
        "path": str(upload.path),
        "namespace": upload.namespace,
        "name": upload.name,
        "label": upload.label,
        "digest": upload.digest,
        "action": "needs-eval" if needs_eval else step.action,
        "version": step.existing.version if step.existing else None,
        "becomes_default": step.takes_default(keep_default=keep_default) and not is_held,
        "needs_review": step.needs_review,
    }


def summary(outcome: Outcome) -> str:
    version = outcome.version
    details = [version.label] if version.label else []
    number = outcome.default_number
    default = "default" if number == version.version else f"the default is still @{number}"
    details += states(version) or [default]
    if outcome.signed_by:
        details.append("signed")
    if outcome.evaluation:
        details.append("scripted eval attached" if outcome.evaluation.scripted else "eval attached")
    return (
        f"{'Published' if outcome.created else 'Unchanged'} {version.namespace}/{version.name}"
        f"@{version.version} ({', '.join(details)}) {version.skill_id}"
    )


def _outcome_as_json(outcome: Outcome) -> dict[str, object]:
    fields = outcome.version.model_dump(
        include={"name", "version", "digest", "namespace", "label", "review"}
    )
    if outcome.signed_by:
        fields["signed_by"] = outcome.signed_by
    if outcome.evaluation:
        fields["evaluation"] = outcome.evaluation.model_dump(mode="json")
    return {"id": outcome.version.skill_id, **fields, "created": outcome.created}
