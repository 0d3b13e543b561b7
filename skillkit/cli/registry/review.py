"""`skillkit review`: the versions that wait for a second person."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import click

from skillkit import wire
from skillkit.cli import output
from skillkit.cli.options import combined, namespace_filter
from skillkit.cli.registry.lifecycle import report
from skillkit.cli.registry.options import client_options
from skillkit.cli.registry.wording import (
    OVERLAP_REMEDY,
    format_time,
    overlap_notice,
    pin_with_label,
    states,
)
from skillkit.client import lifecycle
from skillkit.client.overlaps import find_overlaps
from skillkit.client.registry import RegistryClient, connect
from skillkit.errors import ConflictError, SkillkitError
from skillkit.release.evaluations import finding_path
from skillkit.text import count, listing

_REFUSALS_SHOWN = 10
_DONE: dict[wire.Verdict, str] = {"approve": "Approved", "reject": "Rejected"}

_queue_options = combined(
    namespace_filter,
    click.option("--commit", metavar="SHA", help="Only the versions from this commit."),
)
_decision_options = combined(
    click.argument("refs", metavar="[REF]...", nargs=-1),
    click.option(
        "--all", "whole_queue", is_flag=True, help="All that wait in --namespace or from --commit."
    ),
    _queue_options,
    click.option("--yes", "-y", is_flag=True, help="Do not ask first."),
    client_options,
)


@click.group()
def review() -> None:
    """List, approve or reject versions that wait for review.

    To see what one changes: skillkit diff team/report@4
    """


@review.command("list")
@click.option("--rejected", is_flag=True, help="List the rejected versions instead, and why.")
@_queue_options
@client_options
def list_pending(
    rejected: bool, namespace: str | None, commit: str | None, registry: str | None, as_json: bool
) -> None:
    """List the versions that wait in your namespaces, oldest first, and their findings.

    Your own rejected versions follow, with the reasons, until you publish a newer one.
    """
    with connect(registry) as client:
        queue = partial(lifecycle.review_queue, client, namespace, commit=commit)
        pending = [] if rejected else queue()
        refused = queue(state="rejected", own=not rejected)
        overlaps = _overlaps(client, pending)
    if as_json:
        waiting = [each.model_dump() | {"overlaps": overlaps.get(each.id, [])} for each in pending]
        output.print_json(
            {"versions": waiting, "rejected": [each.model_dump() for each in refused]}
        )
        return
    if pending:
        _print_queue(pending, overlaps)
    elif not rejected:
        output.note("Nothing is waiting for review.")
    elif not refused:
        output.note("No version is rejected.")
    for version in refused:
        output.result(f"{pin_with_label(version)} was {', '.join(states(version))}")


@review.command()
@click.option("--if-pending", is_flag=True, help="Fail, and never overrule a rejection.")
@_decision_options
def approve(**options: Any) -> None:
    """Approve other people's versions, such as team/report@4, so that they are served.

    --all lists what waits, asks, and approves exactly the versions that it listed. Only a version
    that is named alone can have its rejection overruled, and in a terminal that asks first.
    """
    _decide("approve", **options)


@review.command()
@click.option("--reason", metavar="TEXT", default="", help="Why, for its author to see.")
@_decision_options
def reject(**options: Any) -> None:
    """Reject versions, such as team/report@4, or withdraw your own.

    --all lists what waits, asks, and rejects exactly the versions that it listed.
    """
    _decide("reject", **options)


def _decide(
    verdict: wire.Verdict,
    *,
    refs: Sequence[str],
    whole_queue: bool,
    namespace: str | None,
    commit: str | None,
    yes: bool,
    registry: str | None,
    as_json: bool,
    reason: str = "",
    if_pending: bool = False,
) -> None:
    if bool(refs) == whole_queue or bool(namespace or commit) != whole_queue:
        raise click.UsageError(
            "give either versions such as team/report@4, or --all with --namespace or --commit."
        )
    with connect(registry) as client:
        if len(refs) == 1:
            if verdict == "approve":
                _approve_one(client, refs[0], if_pending=if_pending, yes=yes, as_json=as_json)
            else:
                _reject_one(client, refs[0], reason, as_json=as_json)
            return
        versions: Sequence[wire.Version]
        if refs:
            versions = list({each.id: each for each in lifecycle.all_exact(client, refs)}.values())
        else:
            versions = pending = lifecycle.review_queue(client, namespace, commit=commit)
            if pending and not (as_json and yes):
                _print_queue(pending, _overlaps(client, pending))
            if pending and not yes:
                _confirm(f"{verdict.capitalize()} {count(len(pending), 'version')}?")
        decisions = lifecycle.decide(client, verdict, versions, reason)
    _report_batch(verdict, decisions, as_json=as_json)


def _approve_one(
    client: RegistryClient, ref: str, *, if_pending: bool, yes: bool, as_json: bool
) -> None:
    version = lifecycle.exact(client, ref)
    rejection = (version.rejection or "rejected") if version.review == "rejected" else None
    if rejection and if_pending:
        raise ConflictError(
            f"{version.pin} has been {rejection}", hint="To overrule that, leave out --if-pending."
        )
    if rejection:
        output.warn(f"{version.pin} was {rejection}\nApproving it overrules that.")
        if _has_terminal() and not yes:  # A script that approves one goes on working.
            _confirm("Approve it?")
    before = client.skill(version.skill_id).default_version
    done = "Already approved:" if version.review == "approved" else "Approved"
    with finding_path(version):
        approved = lifecycle.approve(client, version)
    report(client, done, approved, default_before=before, as_json=as_json)


def _reject_one(client: RegistryClient, ref: str, reason: str, *, as_json: bool) -> None:
    version = lifecycle.exact(client, ref)
    report(client, "Rejected", lifecycle.reject(client, version, reason), as_json=as_json)
    if version.rejection:
        output.warn(f"nothing changed, as it was already {version.rejection}")


def _has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _confirm(question: str) -> None:
    if not _has_terminal():
        raise SkillkitError(
            "nothing was decided, as there is no terminal to ask at",
            hint="Name the versions, or add --yes.",
        )
    click.confirm(question, err=True, abort=True)


def _report_batch(
    verdict: wire.Verdict, decisions: Sequence[wire.Decision], *, as_json: bool
) -> None:
    done = [each.version for each in decisions if each.version]
    refusals = [each.error for each in decisions if each.error]
    if as_json:
        failed = [each.model_dump(exclude={"version"}) for each in decisions if each.error]
        output.print_json({"versions": [each.model_dump() for each in done], "failed": failed})
    elif done:
        pins = listing([each.pin for each in done])
        output.result(f"{_DONE[verdict]} {count(len(done), 'version')}: {pins}.")
    elif not refusals:
        output.note("Nothing is waiting for review.")
    if refusals:
        causes = "".join(f"\n  {each.message}" for each in refusals[:_REFUSALS_SHOWN])
        more = "\n  --json lists the rest." if len(refusals) > _REFUSALS_SHOWN else ""
        raise SkillkitError(
            f"could not {verdict} {count(len(refusals), 'version')}:{causes}{more}",
            hint=refusals[0].hint,
        )


def _overlaps(client: RegistryClient, pending: Sequence[wire.Version]) -> dict[str, list[str]]:
    """Return the skills that do the same job as each version, by the version's ID."""
    current = [each for each in pending if not each.deprecation]
    found = find_overlaps(
        client, [(each.namespace, each.name, each.description) for each in current]
    )
    return {version.id: others for version, others in zip(current, found, strict=True) if others}


def _print_results(version: wire.PendingVersion) -> None:
    if version.evaluations:
        output.result(f"\nEvals of {pin_with_label(version)}, as reported by the publisher:")
    for result in version.evaluations:
        unchecked = " (unchecked model-written cases)" if result.unchecked_cases else ""
        line = f"  {result.setting}, {result.finding}{unchecked}"
        output.result(line, fg="red" if result.is_regression else None)


def _print_queue(pending: Sequence[wire.PendingVersion], overlaps: Mapping[str, list[str]]) -> None:
    """Print a row for each version, and then the scan's findings, where they are seen last."""
    output.print_table(
        ["VERSION", "LABEL", "PUBLISHER", "PUBLISHED (UTC)", "ORIGIN", "FINDINGS"],
        map(_row, pending),
    )
    jobs: dict[str, list[str]] = {}
    for version in pending:
        if version.ci_job:
            jobs.setdefault(str(version.ci_job), []).append(version.pin)
    for job, pins in jobs.items():
        output.result(f"\nFrom a CI job, as signed by its issuer: {listing(pins)}\n  {job}")
    for version in pending:
        _print_results(version)
    if notices := [
        overlap_notice(each.pin, overlaps[each.id]) for each in pending if each.id in overlaps
    ]:
        output.result("\n".join(["", *notices, f"  {OVERLAP_REMEDY}"]))
    flagged = [version for version in pending if version.scan_findings]
    for version in flagged:
        output.result(f"\n{pin_with_label(version)}", bold=True)
        for each in version.scan_findings:
            waived = f" (waived: {each.waived})" if each.waived else ""
            line = f"{each.place}: {each.severity}[{each.rule}] {each.message}{waived}"
            output.result(f"  {output.one_line(line)}")
    if any(version.findings is None for version in pending):
        output.warn("this registry is too old to list findings. Each version's page has them.")
    else:
        output.note(
            f"\n{count(len(pending), 'version')} waiting, {len(flagged)} with scan findings."
        )


def _row(version: wire.PendingVersion) -> list[object]:
    rules = Counter(f"{'waived ' if f.waived else ''}{f.rule}" for f in version.findings or ())
    marks = [name for name in ("quarantined", "yanked") if getattr(version, name)]
    return [
        f"{version.pin} ({', '.join(marks)})" if marks else version.pin,
        version.shown_label or "-",
        version.publisher,
        format_time(version.created_at),
        (version.origin and version.origin.place) or "-",
        ", ".join(f"{number} {rule}" for rule, number in rules.items()) or "-",
    ]
