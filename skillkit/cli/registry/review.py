"""`skillkit review`: the versions that wait for a second person."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from skillkit import wire
from skillkit.cli import output
from skillkit.cli.options import combined, namespace_filter
from skillkit.cli.registry.lifecycle import report
from skillkit.cli.registry.options import client_options
from skillkit.cli.registry.wording import format_time, pin_with_label
from skillkit.client import lifecycle
from skillkit.client.registry import RegistryClient, connect
from skillkit.errors import SkillkitError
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
    click.option("--yes", "-y", is_flag=True, help="With --all, do not ask first."),
    client_options,
)


@click.group()
def review() -> None:
    """List, approve or reject versions that wait for review.

    To see what one changes: skillkit diff team/report team/report@4
    """


@review.command("list")
@_queue_options
@client_options
def list_pending(
    namespace: str | None, commit: str | None, registry: str | None, as_json: bool
) -> None:
    """List the versions that wait in your namespaces, oldest first, and their findings."""
    with connect(registry) as client:
        pending = lifecycle.review_queue(client, namespace, commit=commit)
    if as_json:
        output.print_json({"versions": [version.model_dump() for version in pending]})
    elif pending:
        _print_queue(pending)
    else:
        output.note("Nothing is waiting for review.")


@review.command()
@_decision_options
def approve(**options: Any) -> None:
    """Approve other people's versions, such as team/report@4, so that they are served.

    --all lists what waits, asks, and approves exactly the versions that it listed.
    """
    _decide("approve", **options)


@review.command()
@click.option("--reason", metavar="TEXT", default="", help="Why, for the audit log.")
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
) -> None:
    if bool(refs) == whole_queue or bool(namespace or commit) != whole_queue:
        raise click.UsageError(
            "give either versions such as team/report@4, or --all with --namespace or --commit."
        )
    with connect(registry) as client:
        if len(refs) == 1:
            _decide_one(client, verdict, refs[0], reason, as_json=as_json)
            return
        versions: Sequence[wire.Version]
        if refs:
            versions = list({each.id: each for each in lifecycle.all_exact(client, refs)}.values())
        else:
            versions = pending = lifecycle.review_queue(client, namespace, commit=commit)
            if pending and not (as_json and yes):
                _print_queue(pending)
            if pending and not yes:
                _confirm(f"{verdict.capitalize()} {count(len(pending), 'version')}?")
        decisions = lifecycle.decide(client, verdict, versions, reason)
    _report_batch(verdict, decisions, as_json=as_json)


def _decide_one(
    client: RegistryClient, verdict: wire.Verdict, ref: str, reason: str, *, as_json: bool
) -> None:
    version = lifecycle.exact(client, ref)
    if verdict == "approve":
        version = lifecycle.approve(client, version)
    else:
        version = lifecycle.reject(client, version, reason)
    report(client, _DONE[verdict], version, as_json=as_json)


def _confirm(question: str) -> None:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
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


def _print_queue(pending: Sequence[wire.PendingVersion]) -> None:
    """Print a row for each version, and then the scan's findings, where they are seen last."""
    output.print_table(
        ["VERSION", "LABEL", "PUBLISHER", "PUBLISHED (UTC)", "ORIGIN", "FINDINGS"],
        map(_row, pending),
    )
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
    return [
        version.pin,
        version.shown_label or "-",
        version.publisher,
        format_time(version.created_at),
        (version.origin and version.origin.place) or "-",
        ", ".join(f"{number} {rule}" for rule, number in rules.items()) or "-",
    ]
