"""`skillkit verify`: check the installed files against the lock."""

from dataclasses import asdict
from functools import cache

import click

from skillkit.bundle import Bundle
from skillkit.cli import output
from skillkit.errors import SkillkitError
from skillkit.install import verify as verification
from skillkit.install.targets import installing
from skillkit.project import Project, require_project
from skillkit.sources import Pin

_WORDING = {
    "changed": "differs from the lock",
    "missing": "is missing",
    "not-a-folder": "is a link or a file, not a folder",
    "not-locked": "was installed, but the lock no longer puts it here",
    "modified": "was modified",
    "added": "was added",
    "mode": "gained or lost its executable bit",
    "line-ends": "differs only in its line ends",
    "not-a-file": "is a link, or something else that no skill can hold",
}


@click.command()
@click.option("--user", is_flag=True, help="Check the skills in your home folder.")
@click.option("--offline", is_flag=True, help="Name changed files from the cache alone.")
@output.json_option
def verify(user: bool, offline: bool, as_json: bool) -> None:
    """Check the installed files against the lock, and name each one that differs.

    Every file is hashed. Exits with 1 if anything differs.
    """
    project = require_project(user=user)
    with installing(project.root) as root:
        project.require_current_lock()
        originals = cache(lambda pin: _original(project, pin, offline=offline))
        report = verification.verify(root, project.pins, project.manifest.targets, originals)
    if as_json:
        output.print_json({"ok": report.ok, **asdict(report)})
    elif report.ok:
        output.result(f"Verified {output.count(len(project.pins), 'skill')}: nothing differs.")
    else:
        _print_differences(report, user=user)
    if not report.ok:
        raise click.exceptions.Exit(1)


def _original(project: Project, pin: Pin, *, offline: bool) -> Bundle | None:
    try:
        return project.fetcher(offline=offline).files(pin)
    except SkillkitError as error:
        output.warn(f"cannot say which files of {pin.name} changed: {error.message}")
        return None


def _print_differences(report: verification.VerifyReport, *, user: bool) -> None:
    faulty = [copy for copy in report.copies if copy.status != "ok"]
    for copy in faulty:
        lines = [f"{copy.folder}/{file.path} {_WORDING[file.kind]}" for file in copy.files]
        for line in lines or [f"{copy.folder} {_WORDING[copy.status]}"]:
            output.result(line.replace("\n", r"\n"))
    command = "skillkit install --user" if user else "skillkit install"
    if any(copy.status in ("changed", "not-a-folder") for copy in faulty):
        output.note(f"To discard these changes, run: {command} --force")
    else:
        output.note(f"To mend this, run: {command}")
    if report.has_converted_line_ends:
        output.note(verification.LINE_ENDS_REMEDY)
