"""`skillkit validate`: check skills and report every problem."""

from dataclasses import asdict
from pathlib import Path

import click

from skillkit.bundle import Report, find_skills, validate_path
from skillkit.cli.findings import print_findings
from skillkit.cli.output import count, print_json, result


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="How to print the findings.",
)
def validate(paths: tuple[Path, ...], strict: bool, output_format: str) -> None:
    """Check skills and report every problem.

    Each of PATHS is a skill's folder, its SKILL.md, a zip, or a folder with skills under it.
    """
    # A folder with no skill under it is checked as one, so that it cannot pass in silence.
    skills = dict.fromkeys(skill for path in paths for skill in find_skills(path) or [path])
    errors = warnings = 0
    entries = []
    for path in skills:
        report = validate_path(path)
        errors += len(report.errors)
        warnings += len(report.warnings)
        if output_format == "json":
            entries.append(_as_json(path, report))
        else:
            print_findings(path, report.findings)

    if output_format == "json":
        print_json({"skills": entries})
    else:
        checked = count(len(skills), "skill")
        result(f"Checked {checked}: {count(errors, 'error')}, {count(warnings, 'warning')}")
    if errors or (strict and warnings):
        raise click.exceptions.Exit(1)


def _as_json(path: Path, report: Report) -> dict[str, object]:
    skill = report.skill
    return {
        "path": str(path),
        "name": skill and skill.name,
        "description": skill and skill.description,
        "version": skill and skill.version,
        "findings": [asdict(finding) for finding in report.findings],
    }
