"""`skillkit verify`: check the installed files against the lock."""

from dataclasses import asdict

import click

from skillkit.cli import output
from skillkit.install import verify as verification
from skillkit.install.targets import installing
from skillkit.project import Project, require_project
from skillkit.project.targets import TARGETS
from skillkit.text import listing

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
@click.option("--offline", is_flag=True, help="Ask no registry and no source.")
@click.option("--strict", is_flag=True, help="Also fail on added files and converted line ends.")
@output.json_option
def verify(user: bool, offline: bool, strict: bool, as_json: bool) -> None:
    """Check the installed files against the lock, and name each one that differs.

    Exits with 1 if a skill's own files differ, or if its version is in quarantine.
    """
    project = require_project(user=user)
    with installing(project.root) as root:
        project.require_current_lock()
        report = verification.verify(root, project, offline=offline)
    output.warn_all(report.warnings)
    ok = report.passes(strict=strict)
    if as_json:
        output.print_json({"ok": ok, **asdict(report)})
    elif ok:
        _print_harmless(report)
        output.result(f"Verified {output.count(len(project.pins), 'skill')} against the lock.")
    else:
        _print_differences(report, project, strict=strict)
    if not ok:
        raise click.exceptions.Exit(1)


def _print_harmless(report: verification.VerifyReport) -> None:
    for kind, wording in (("added", "Not part of any skill"), ("line-ends", "Other line ends")):
        paths = [f"{c.folder}/{f.path}" for c in report.copies for f in c.files if f.kind == kind]
        if paths:
            output.note(output.one_line(f"{wording}: {listing(paths)}"))


def _print_differences(
    report: verification.VerifyReport, project: Project, *, strict: bool
) -> None:
    faulty = [copy for copy in report.copies if copy.status != "ok" or (strict and copy.files)]
    for copy in faulty:
        lines = [f"{copy.folder}/{file.path} {_WORDING[file.kind]}" for file in copy.files]
        if copy.status == "quarantined":
            lines = [f"{copy.folder} is quarantined: {report.quarantined[copy.name]}"]
        for line in lines or [f"{copy.folder} {_WORDING[copy.status]}"]:
            output.result(line.replace("\n", r"\n"))
    flag, statuses = " --user" * project.user, {copy.status for copy in faulty}
    if statuses & {"changed", "not-a-folder"}:
        output.note(f"To discard these changes, run: skillkit install{flag} --force")
    elif statuses & {"missing", "not-locked"}:
        output.note(f"To mend this, run: skillkit install{flag}")
    if names := " ".join(report.quarantined):
        output.note(
            f"`skillkit install{flag}` takes what is quarantined away from agents. "
            f"For another version, run: skillkit update{flag} {names}"
        )
    if any(file.kind == "line-ends" for copy in faulty for file in copy.files):
        folders = dict.fromkeys(TARGETS[name].folder for name in project.manifest.targets)
        output.note(
            "Git converts line ends (core.autocrlf, or `text` in .gitattributes), which breaks "
            f"scripts. Add {' and '.join(f'`{each}/** -text`' for each in folders)} to "
            ".gitattributes, run `skillkit install --force`, and commit the result."
        )
