"""`skillkit verify`: check the installed files against the lock and the policy."""

from dataclasses import asdict, replace
from pathlib import Path

import click

from skillkit.bundle.agents import TARGETS
from skillkit.cli import output
from skillkit.install import verify as verification
from skillkit.install.compliance import Compliance, check_compliance
from skillkit.install.targets import installing
from skillkit.project import Project, any_project, require_project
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
@click.option(
    "--policy",
    "policy_files",
    metavar="FILE",
    multiple=True,
    type=click.Path(path_type=Path, readable=False),
    help="Also check against this policy, besides those in force.",
)
@output.json_option
def verify(
    user: bool, offline: bool, strict: bool, policy_files: tuple[Path, ...], as_json: bool
) -> None:
    """Check the installed files against the lock, and name each one that differs.

    Exits with 1 if a skill's own files differ, if its version is in quarantine, or if any skill in
    the agents' folders breaks a policy.
    """
    project = replace(any_project(user=user), policy_files=policy_files)
    if not project.policy:  # A policy also covers the skills of a folder that has no manifest.
        require_project(user=user)
    with installing(project.root) as root:
        project.require_current_lock()
        report = verification.verify(root, project, offline=offline)
        compliance = check_compliance(root, project, offline=offline)
    report = replace(report, warnings=[*report.warnings, *compliance.warnings])
    output.warn_all(report.warnings)
    ok = report.passes(strict=strict) and not compliance.violations
    if as_json:
        output.print_json({"ok": ok, **asdict(compliance), **asdict(report)})
    elif ok:
        _print_harmless(report)
        against = " and ".join(["the lock", *compliance.policies])
        output.result(f"Verified {output.count(len(project.pins), 'skill')} against {against}.")
    else:
        # Installing again would not bring back a forbidden skill.
        forbidden = {each.name for each in compliance.violations if not each.folder}
        copies = [c for c in report.copies if c.status != "missing" or c.name not in forbidden]
        _print_differences(replace(report, copies=copies), project, strict=strict)
        _print_violations(compliance)
    if not ok:
        raise click.exceptions.Exit(1)


def _print_violations(compliance: Compliance) -> None:
    for each in compliance.violations:
        place = f"{each.folder}: " if each.folder and each.folder not in each.message else ""
        output.result(output.one_line(place + each.message))
    hints = (line for each in compliance.violations for line in (each.hint or "").splitlines())
    for line in dict.fromkeys(map(str.strip, hints)):
        output.note(line)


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
