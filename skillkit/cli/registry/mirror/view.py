"""Prints the mirrors of a registry, and what a run of one did."""

import shlex
from collections.abc import Sequence
from typing import get_args

from skillkit import wire
from skillkit.cli import output
from skillkit.cli.registry.wording import format_time, states
from skillkit.mirror.report import Entry, Status, SyncReport
from skillkit.mirror.rules import waiver_text
from skillkit.text import listing

_MOST_SHOWN = 20
_NAMES_SHOWN = 10


def print_report(report: SyncReport, *, with_results: bool) -> None:
    """Print what changed to stdout, if `with_results`, and what needs attention to stderr."""
    _note_all([output.one_line(each) for each in report.notices])
    uploaded = [each for each in report.entries if each.status in ("added", "updated", "returned")]
    _note_all([f"mended {e.name}: {listing(e.repairs, 3)}" for e in uploaded if e.repairs])
    _note_all([text for each in report.entries if (text := _withheld(each))])
    _note_all([_trouble(each) for each in report.with_status("skipped")])
    _note_all([_trouble(each) for each in report.with_status("failed")])
    if with_results and report.entries:
        for status in ("added", "updated", "returned", "renamed", "removed"):
            if names := list(map(_title, report.with_status(status))):
                output.result(f"{status.capitalize()}: {listing(names, _NAMES_SHOWN)}")
        totals = ", ".join(f"{n:,} {status}" for status, n in _counts(report).items() if n)
        commit = report.commit and report.commit[:12]
        output.result(f"{_heading(report.settings, commit)}: {totals}")
    if pending := report.pending:
        is_one_batch = all(each.origin and each.origin.commit == report.commit for each in pending)
        batch = f" --commit {report.commit:.12}" if is_one_batch else ""
        output.note(
            f"Waiting for review: {output.count(len(pending), 'version')}. Another publisher must "
            f"run: skillkit review approve --all --namespace {report.settings.namespace}{batch}"
        )
    if report.error:
        output.error(report.error)


def as_json(report: SyncReport) -> dict[str, object]:
    return {
        **report.settings.model_dump(include=set(wire.MirrorSettings.model_fields)),
        "commit": report.commit,
        "counts": _counts(report),
        "skills": list(map(_entry_as_json, report.entries)),
        "notices": report.notices,
        "error": report.error,
    }


def print_mirrors(mirrors: Sequence[wire.Mirror], *, as_json: bool) -> None:
    if as_json:
        output.print_json({"mirrors": [each.model_dump() for each in mirrors]})
        return
    for each in mirrors:
        synced = "no sync has finished"
        if each.synced_at and each.commit:
            synced = f"at {each.commit:.12}, synced {format_time(each.synced_at)} UTC"
        output.result(f"{_heading(each, each.rev)}: {synced}")
        for pattern in each.exclude:
            output.result(f"  {shlex.join(['--exclude', pattern])}")
        for waiver in each.waivers:
            output.result(f"  {shlex.join(['--waive', waiver_text(waiver)])} ({waiver.reason})")
    if not mirrors:
        output.note("There are no mirrors. Make one with: skillkit mirror SOURCE --namespace NAME")


def _heading(settings: wire.MirrorSettings, rev: str | None) -> str:
    folder = f"#{settings.folder}" if settings.folder else ""
    return f"{settings.repository}{f'@{rev}' if rev else ''}{folder} in {settings.namespace}"


def _counts(report: SyncReport) -> dict[str, int]:
    return {status: len(report.with_status(status)) for status in get_args(Status)}


def _title(entry: Entry) -> str:
    return f"{entry.name} -> {entry.successor}" if entry.successor else str(entry.name)


def _trouble(entry: Entry) -> str:
    place = output.one_line(f"{entry.status} {entry.folder or entry.name}: {entry.reason}")
    way_out = f"\n  To mirror it anyway, add: {shlex.join(entry.flags)}" if entry.flags else ""
    return place + way_out


def _withheld(entry: Entry) -> str | None:
    """Say so if upstream's content is that of a version which the registry has withdrawn."""
    version = entry.version
    if version and version.review != "pending" and (unusual := states(version)):
        return f"upstream has the content of {version.pin}, which is {', '.join(unusual)}"
    return None


def _note_all(texts: Sequence[str]) -> None:
    for text in texts[:_MOST_SHOWN]:
        output.note(text)
    if more := len(texts[_MOST_SHOWN:]):
        output.note(f"and {more:,} more, which --json lists")


def _entry_as_json(entry: Entry) -> dict[str, object]:
    shown = {"version", "label", "digest", "review", "origin"}
    version = entry.version.model_dump(include=shown) if entry.version else dict.fromkeys(shown)
    return {**vars(entry), **dict(sorted(version.items()))}
