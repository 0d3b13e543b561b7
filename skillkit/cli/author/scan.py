"""`skillkit scan`: look for secrets, hidden text and risky scripts."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from skillkit.bundle import RULES
from skillkit.bundle.finder.local import LocalSources
from skillkit.bundle.scan import SCAN_RULES, ScanReport, scan_files
from skillkit.cli.author.findings import CheckedSkill, Format, format_option, place_of, print_run
from skillkit.cli.author.sarif import sarif_log
from skillkit.cli.author.sources import skills_to_check
from skillkit.cli.output import one_line, print_json, result, warn

_NO_SKILL = "found no SKILL.md, so all its files were scanned as one skill. Is it the right folder?"


@click.command()
@click.argument("paths", nargs=-1, type=click.Path())
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@format_option
def scan(paths: tuple[str, ...], strict: bool, output_format: Format) -> None:
    """Look for secrets, hidden text and risky scripts, without running anything.

    Each of PATHS is a skill's folder, its SKILL.md, a zip, a folder with skills under it,
    or a git URL. The default is the current folder.
    To accept a finding, give its rule, its file and a reason in the skill's .skillwaivers.toml.
    """
    with LocalSources() as sources:
        found = skills_to_check(sources, paths)
        reports = {each.path: scan_files(each.read) for each in found}
        notices = [*sources.notices, *(f"{path}: {_NO_SKILL}" for path in sources.without_skills)]
    for notice in notices:
        warn(one_line(notice))
    if output_format == "sarif":
        print_json(_as_sarif(reports))
    else:
        checked = []
        for path, report in reports.items():
            if output_format == "text":
                _print_waived(path, report)
            waived = [{**asdict(each.finding), "reason": each.reason} for each in report.waived]
            checked.append(CheckedSkill(path, report.findings, {"waived": waived}))
        print_run(checked, output_format, SCAN_RULES, verb="Scanned")
    if any(report.findings if strict else report.errors for report in reports.values()):
        raise click.exceptions.Exit(1)


def _print_waived(path: Path, report: ScanReport) -> None:
    for waived in report.waived:
        finding = waived.finding
        place = place_of(path, finding.file, finding.line)
        result(one_line(f"{place}: waived[{finding.rule}] {finding.message}"), dim=True)
        result(f"  Reason: {one_line(waived.reason)}", dim=True)


def _as_sarif(reports: Mapping[Path, ScanReport]) -> dict[str, Any]:
    """Return a SARIF log in which the waived findings are results marked as suppressed."""
    waived = [(path, each) for path, report in reports.items() for each in report.waived]
    remaining = [(path, report.findings) for path, report in reports.items()]
    tripped = {finding.rule for _, findings in remaining for finding in findings}
    rules = {**SCAN_RULES, **{name: rule for name, rule in RULES.items() if name in tripped}}
    log: dict[str, Any] = sarif_log(
        [*((path, [each.finding]) for path, each in waived), *remaining], rules
    )
    for entry, (_, each) in zip(log["runs"][0]["results"], waived, strict=False):
        entry["suppressions"] = [{"kind": "external", "justification": each.reason}]
    return log
