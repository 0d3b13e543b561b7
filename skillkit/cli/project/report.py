"""Shows what an install changes, and asks for consent."""

import sys
from collections.abc import Sequence
from dataclasses import asdict

import click

from skillkit.cli import output
from skillkit.errors import SkillkitError
from skillkit.install.changes import Change
from skillkit.install.operations import InstallResult
from skillkit.sources import Pin

_MARKS = {"added": ("+", "green"), "updated": ("~", "yellow"), "removed": ("-", "red")}


def version_of(pin: Pin) -> str:
    return pin.ref.show_version(pin)


def pin_as_json(pin: Pin) -> dict[str, object]:
    source, within, version = pin.ref.location
    found = {"kind": pin.ref.kind, "source": source, "within": within, "version": version}
    return {"name": pin.name, "digest": pin.digest, **found, "label": pin.label}


def show_diffs(changes: Sequence[Change], *, stat: bool) -> None:
    for change in changes:
        if change.old and change.new:
            old, new = (f"{change.name} {version_of(pin)}" for pin in (change.old, change.new))
            if change.diff:
                from skillkit.cli.author.diff.view import print_diff  # Only an update needs it.

                print_diff(change.diff, old=old, new=new, stat=stat)
            else:
                output.result(f"The files of {old} cannot be had, so {new} is not compared.")
            output.result()


def require_consent(changes: Sequence[Change]) -> None:
    asking = [f"{each.name} ({', '.join(each.access)})" for each in changes if each.needs_consent]
    if not asking:
        return
    request = f"more access is asked for by {' and '.join(asking)}"
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise SkillkitError(request, hint="Nothing was changed. To accept it, add --yes.")
    output.warn(request)
    if not click.confirm("Accept?", err=True):
        raise SkillkitError("nothing was changed")


def show_outcome(outcome: InstallResult, *, as_json: bool) -> None:
    for warning in outcome.warnings:
        output.warn(warning)
    if as_json:
        output.print_json(_as_json(outcome))
        return
    for change in outcome.changes:
        mark, colour = _MARKS[change.status]
        output.result(f"{mark} {_describe(change, outcome)}", fg=colour)
        for request in change.access:
            output.result(f"    asks for {request}")
    output.result(_summary(outcome))


def _describe(change: Change, outcome: InstallResult) -> str:
    pins = [pin for pin in (change.old, change.new) if pin]
    text = f"{change.name} {' -> '.join(map(version_of, pins))}"
    if not change.new:
        return text
    source = change.new.ref.location.address
    if not change.old or change.old.ref.location.address != source:
        text += f" from {source}"
    requirers = outcome.locked[change.name].required_by
    return f"{text}, required by {', '.join(requirers)}" if requirers else text


def _summary(outcome: InstallResult) -> str:
    if (written := outcome.written) is None:
        return f"Would change {output.count(len(outcome.changes), 'skill')}."
    counts = {"added": written.added, "updated": written.updated, "removed": written.removed}
    done = ", ".join(f"{len(names)} {verb}" for verb, names in counts.items() if names)
    skills = output.count(len(outcome.locked), "skill")
    return f"{skills} installed for {' and '.join(outcome.targets)}: {done or 'no files changed'}."


def _as_json(outcome: InstallResult) -> dict[str, object]:
    return {
        "skills": [
            pin_as_json(each.pin) | {"wanted": each.wanted, "required_by": each.required_by}
            for _, each in sorted(outcome.locked.items())
        ],
        "targets": outcome.targets,
        "changes": [
            asdict(each)
            | {"old": each.old and pin_as_json(each.old), "new": each.new and pin_as_json(each.new)}
            | {"status": each.status}
            for each in outcome.changes
        ],
        "written": outcome.written and asdict(outcome.written),
        "warnings": outcome.warnings,
    }
