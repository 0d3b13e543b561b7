"""`skillkit outdated`: list the skills that have newer versions or were withdrawn."""

import click

from skillkit.cli import output
from skillkit.cli.project.commands import user_option
from skillkit.cli.project.report import pin_as_json, version_of, versions_of
from skillkit.install.outdated import Outdated, find_outdated
from skillkit.project import require_project


@click.command()
@click.option("--exit-code", is_flag=True, help="Exit with 1 if any skill is listed.")
@user_option
@output.json_option
def outdated(exit_code: bool, user: bool, as_json: bool) -> None:
    """List the locked skills that have newer versions, or are withdrawn or deprecated.

    ALLOWED is what `skillkit update` would lock. LATEST may need a change to skills.toml.
    """
    report = find_outdated(require_project(user=user))
    output.warn_all(report.warnings)
    rows = list(map(_cells, report.skills))
    rows += [(pin.name, "-", version_of(pin), "-", "new") for pin in report.joining]
    if as_json:
        joining = list(map(pin_as_json, report.joining))
        skills = list(map(_as_json, report.skills))
        output.print_json({"skills": skills, "joining": joining, "warnings": report.warnings})
    elif rows:
        output.print_table(("NAME", "LOCKED", "ALLOWED", "LATEST", "NOTE"), rows)
    elif not report.warnings:
        output.result("Every skill is up to date.")
    if exit_code and (rows or report.warnings):
        raise click.exceptions.Exit(1)


def _cells(row: Outdated) -> tuple[str, ...]:
    return (
        row.locked.name,
        *(versions_of(row.locked, row.allowed) if row.allowed else (version_of(row.locked), "-")),
        row.latest.shown_label or f"version {row.latest.version}" if row.latest else "-",
        "; ".join(str(each) for each in (row.withdrawn, row.deprecation) if each),
    )


def _as_json(row: Outdated) -> dict[str, object]:
    return {
        "name": row.locked.name,
        "locked": pin_as_json(row.locked),
        "allowed": row.allowed and pin_as_json(row.allowed),
        "latest": row.latest and row.latest.model_dump(include={"version", "label", "digest"}),
        "withdrawn": row.withdrawn,
        "deprecation": row.deprecation and row.deprecation.model_dump(),
    }
