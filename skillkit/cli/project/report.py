"""Shows what an install changes, and asks for consent."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import click

from skillkit.cli import output
from skillkit.errors import SkillkitError
from skillkit.install.changes import Change
from skillkit.install.installation import InstallResult
from skillkit.sources import Pin
from skillkit.sources.fetcher import grouped
from skillkit.text import listing

_MOST_REMARKS = 10
_MARKS = {"added": ("+", "green"), "updated": ("~", "yellow"), "removed": ("-", "red")}


def version_of(pin: Pin) -> str:
    return pin.ref.show_version(pin)


def versions_of(*pins: Pin) -> list[str]:
    """Word versions so that they differ, though a mirror may have taken an edit under one label."""
    texts = list(map(version_of, pins))
    if len(set(texts)) >= len({pin.digest for pin in pins}) or not pins[0].ref.published:
        return texts
    return [f"{version_of(pin)} (version {pin.ref.location.version})" for pin in pins]


def pin_as_json(pin: Pin) -> dict[str, object]:
    source, within, version = pin.ref.location
    found = {"kind": pin.ref.kind, "source": source, "within": within, "version": version}
    return {"name": pin.name, "digest": pin.digest, **found, "label": pin.label}


def show_diffs(changes: Sequence[Change], *, stat: bool) -> None:
    for change in changes:
        if change.diff and change.diff.identical:
            continue  # Only its source has changed, which the outcome says.
        if change.old and change.new:
            old, new = (f"{change.name} {each}" for each in versions_of(change.old, change.new))
            if change.diff:
                from skillkit.cli.author.diff.view import print_diff  # Only an update needs it.

                print_diff(change.diff, old=old, new=new, stat=stat)
            else:
                output.result(f"The files of {old} cannot be had, so {new} is not compared.")
            output.result()


def require_consent(changes: Sequence[Change]) -> None:
    asking = [f"{each.name} ({_requests(each)})" for each in changes if each.needs_consent]
    if not asking:
        return
    request = f"more access is asked for by {' and '.join(asking)}"
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise SkillkitError(request, hint="Nothing was changed. To accept it, add --yes.")
    output.warn(request)
    if not click.confirm("Accept?", err=True):
        raise SkillkitError("nothing was changed")


def show_outcome(outcome: InstallResult, *, as_json: bool) -> None:
    if as_json:
        output.print_json(_as_json(outcome))
    for change in () if as_json else outcome.changes:
        mark, colour = _MARKS[change.status]
        output.result(f"{mark} {_describe(change, outcome)}", fg=colour)
        if change.access:
            output.result(f"    asks for {_requests(change)}")
    # What needs a decision comes last, where hundreds of skills cannot scroll it away.
    output.warn_all(outcome.remarks[:_MOST_REMARKS])
    if more := len(outcome.remarks[_MOST_REMARKS:]):
        output.warn(f"{more:,} more remarks on the skills' files; `skillkit validate` shows them")
    output.warn_all([*outcome.warnings, *_explanations(outcome.troubles)])
    for text in _explanations(outcome.failures):
        output.error(text)
    if not as_json and (outcome.changes or _counts(outcome) or not outcome.failures):
        output.result(_summary(outcome))


def _requests(change: Change) -> str:
    """Join a skill's requests by kind, on one line. A line break is spelled out, not hidden."""
    kinds = grouped((each.partition(": ") for each in change.access), lambda parts: parts[0])
    texts = (f"{kind}: {', '.join(value for *_, value in items)}" for kind, items in kinds.items())
    return "; ".join(texts).replace("\n", r"\n")


def _explanations(errors: Mapping[str, SkillkitError]) -> list[str]:
    """Word each error once, with the skills that it concerns unless it names them itself."""
    return [
        text if all(name in text for name in names) else f"{listing(names)}: {text}"
        for text, names in grouped(errors, lambda name: str(errors[name])).items()
    ]


def _describe(change: Change, outcome: InstallResult) -> str:
    pins = [pin for pin in (change.old, change.new) if pin]
    text = f"{_full_name(pins[-1])} {' -> '.join(versions_of(*pins))}"
    if not change.new:
        return text
    if not change.old:
        text += f" from {change.new.ref.location.address}"
    elif change.old.ref.place != change.new.ref.place:
        text += f" from {_source(change.new)}, in place of {_source(change.old)}"
    requirers = [_full_name(outcome.locked[n].pin) for n in outcome.locked[change.name].required_by]
    return f"{text}, required by {', '.join(requirers)}" if requirers else text


def _full_name(pin: Pin) -> str:
    return pin.ref.location.within if pin.ref.published else pin.name


def _source(pin: Pin) -> str:
    address, within, _ = pin.ref.location
    return f"{address} ({within})" if within else address


def _counts(outcome: InstallResult) -> str:
    if (written := outcome.written) is None:
        return ""
    counts = {"added": written.added, "updated": written.updated, "removed": written.removed}
    return ", ".join(f"{len(names)} {verb}" for verb, names in counts.items() if names)


def _summary(outcome: InstallResult) -> str:
    if (written := outcome.written) is None:
        return f"Would change {output.count(len(outcome.changes), 'skill')}."
    skills = output.count(len({*written.added, *written.updated, *written.unchanged}), "skill")
    failed = f"; {len(outcome.failures)} failed" if outcome.failures else ""
    done = _counts(outcome) or "no files changed"
    targets = " and ".join(filter(None, [", ".join(outcome.targets[:-1]), *outcome.targets[-1:]]))
    return f"{skills} installed for {targets}: {done}{failed}."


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
        "warnings": [*outcome.warnings, *_explanations(outcome.troubles), *outcome.remarks],
        "failures": [
            {"name": name, "error": error.message, "hint": error.hint}
            for name, error in outcome.failures.items()
        ],
    }
