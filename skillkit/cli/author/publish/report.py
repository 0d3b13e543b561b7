"""What `skillkit publish` says that it would do, and that it did."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from skillkit.bundle import Finding
from skillkit.cli import output
from skillkit.cli.registry.wording import OVERLAP_REMEDY, overlap_notice, states
from skillkit.release.checks import Checked, Upload
from skillkit.release.planning import PublishStep
from skillkit.release.uploading import Outcome
from skillkit.text import listing

_MOST_LISTED = 20


@dataclass(frozen=True)
class Failure:
    """A skill that is not published. `error` is a fault that no finding gives."""

    path: str
    name: str | None = None
    findings: Sequence[Finding] = ()
    error: str | None = None

    @classmethod
    def of(cls, checked: Checked) -> "Failure":
        error = str(checked.error) if checked.error else None
        return cls(str(checked.candidate.path), checked.name, checked.findings, error)


def is_worth_a_line(step: PublishStep, total: int) -> bool:
    """Return whether to list a step. Of many skills, those that need nothing are only counted."""
    is_settled = step.action == "unchanged" and step.existing == step.default
    return total <= _MOST_LISTED or not is_settled or bool(step.default and states(step.default))


def preview(
    steps: Sequence[PublishStep], skipped: Sequence[Failure], *, keep_default: bool, as_json: bool
) -> bool:
    """Print what would be done, and return whether all of it would succeed."""
    uploads = sum(step.uploads for step in steps)
    if as_json:
        plan = [_plan_as_json(step, keep_default) for step in steps]
        output.print_json({"published": [], "plan": plan, "skipped": list(map(asdict, skipped))})
    else:
        for step in steps:
            if step.action != "needs-eval" and is_worth_a_line(step, len(steps)):
                output.result(_plan_line(step, keep_default))
                if step.notes and uploads <= _MOST_LISTED:
                    output.note(textwrap.indent(step.notes, "    "))
    refused = [step for step in steps if step.refusal]
    for step in refused:
        output.error(f"{step.upload.path}: {step.refusal}")
    unchanged = len(steps) - uploads - len(refused)
    output.note(f"{uploads:,} to publish, {unchanged:,} unchanged{_skipped(skipped)}")
    output.note("Dry run: nothing was uploaded.")
    return not refused


def print_totals(
    steps: Sequence[PublishStep],
    outcomes: Mapping[Upload, Outcome],
    missing: Mapping[Upload, str | None],
    skipped: Sequence[Failure],
    *,
    as_json: bool,
) -> None:
    """Print the totals. `missing` has why each skill failed, or None if it was never tried."""
    done = outcomes.values()
    created, restored = sum(each.created for each in done), sum(each.restored for each in done)
    totals = f"{created:,} published, " + (f"{restored:,} restored, " if restored else "")
    totals += f"{len(done) - created - restored:,} unchanged{_skipped(skipped)}"
    if missing:
        names = listing([each.name for each in missing], _MOST_LISTED)
        totals += f", {len(missing):,} not published: {names}"
    output.note(totals)
    pending = [each.version for each in done if each.created and each.version.review == "pending"]
    for namespace in dict.fromkeys(each.namespace for each in pending):
        batch = f"--all --namespace {namespace}" if pending[1:] else pending[0].pin
        output.note(f"Another publisher must run: skillkit review approve {batch}")
    if as_json:
        left = [Failure(str(each.path), each.name, error=why) for each, why in missing.items()]
        output.print_json(
            {
                "published": [
                    _outcome_as_json(outcome) | {"overlaps": step.overlaps}
                    for step in steps
                    if (outcome := outcomes.get(step.upload))
                ],
                "failed": list(map(asdict, left)),
                "skipped": list(map(asdict, skipped)),
            }
        )


def warn_of_default(step: PublishStep, *, keep_default: bool) -> None:
    """Warn if a step makes a lower version the default unasked, or may not restore one."""
    if step.needs_promotion and step.existing:
        output.warn(
            f"{step.upload.path} is back at the content of {step.existing.pin}, but this token "
            "may not make that the default\n"
            f"  Ask a publisher for: skillkit promote {step.existing.pin}"
        )
    is_downgrade = step.adds_version and step.is_older_than_default
    if step.default and is_downgrade and step.takes_default(keep_default=keep_default):
        output.warn(
            f"{step.upload.full_name}@{step.upload.label} replaces the higher "
            f"{step.default.label} as the default. For a backport, publish with --no-default."
        )


def warn_of_overlaps(steps: Sequence[PublishStep]) -> None:
    """Name the skills that do the same job as one that is uploaded, each pair once."""
    told: set[tuple[str, str]] = set()
    notices = []
    for step in steps:
        name = step.upload.full_name
        if others := [other for other in step.overlaps if (other, name) not in told]:
            notices.append(overlap_notice(name, others))
            told.update((name, other) for other in others)
    if rest := notices[_MOST_LISTED:]:
        notices[_MOST_LISTED:] = [
            f"--json lists the overlaps of {output.count(len(rest), 'more skill')}"
        ]
    if notices:
        notices[-1] += f"\n  {OVERLAP_REMEDY}"
    for notice in notices:
        output.warn(notice)


def _skipped(skipped: Sequence[Failure]) -> str:
    paths = listing([each.path for each in skipped])
    return f", {len(skipped):,} skipped ({paths})" if skipped else ""


def _plan_line(step: PublishStep, keep_default: bool) -> str:
    upload = step.upload
    number = f"@{step.existing.version}" if step.existing else ""
    details = [upload.label] if upload.label else []
    if step.needs_review:
        details.append("waits for review")
    if step.existing and step.existing.rejection:
        details.append(str(step.existing.rejection))
    if step.action == "restore" and step.default:
        details.append(f"becomes the default again, in place of @{step.default.version}")
    elif step.takes_default(keep_default=keep_default):
        details.append("the default once approved" if step.needs_review else "becomes the default")
    elif step.default:
        details.append(f"the default stays @{step.default.version}")
    action = step.action.replace("-", " ").capitalize()
    return f"{action}: {upload.full_name}{number} ({', '.join(details) or 'not published'})"


def _plan_as_json(step: PublishStep, keep_default: bool) -> dict[str, object]:
    upload = step.upload
    return {
        "path": str(upload.path),
        "namespace": upload.namespace,
        "name": upload.name,
        "label": upload.label,
        "digest": upload.digest,
        "action": step.action,
        "version": step.existing.version if step.existing else None,
        "becomes_default": step.takes_default(keep_default=keep_default) and not step.needs_review,
        "needs_review": step.needs_review,
        "origin": step.origin and step.origin.model_dump(),
        "notes": step.notes,
        "overlaps": step.overlaps,
    }


def summary(outcome: Outcome) -> str:
    version = outcome.version
    details = [version.label] if version.label else []
    number = outcome.default_number
    default = "default" if number == version.version else f"the default is still @{number}"
    details += states(version) or ["the default again" if outcome.restored else default]
    if outcome.signed_by:
        details.append("signed")
    if outcome.evaluation:
        details.append("scripted eval attached" if outcome.evaluation.scripted else "eval attached")
    verb = "Published" if outcome.created else "Restored" if outcome.restored else "Unchanged"
    return f"{verb} {version.pin} ({', '.join(details)}) {version.skill_id}"


def _outcome_as_json(outcome: Outcome) -> dict[str, object]:
    fields = outcome.version.model_dump(
        include={"name", "version", "digest", "namespace", "label", "review", "origin", "notes"}
    )
    if job := outcome.version.ci_job:
        fields["ci_job"] = job.model_dump()
    if rejection := outcome.version.rejection:
        fields["rejection"] = rejection.model_dump()
    if outcome.signed_by:
        fields["signed_by"] = outcome.signed_by
    if outcome.evaluation:
        fields["evaluation"] = outcome.evaluation.model_dump(mode="json")
    fields |= {"created": outcome.created, "restored": outcome.restored}
    return {"id": outcome.version.skill_id, **fields}
