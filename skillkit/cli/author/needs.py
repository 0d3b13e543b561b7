"""`skillkit needs`: list the packages and programs that skills need."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import click

from skillkit.bundle.files.disk import skill_folder
from skillkit.bundle.needs.requirements import without_hashes
from skillkit.cli import output
from skillkit.cli.container_options import sandbox_options
from skillkit.cli.options import offline_option, registry_option
from skillkit.config import Settings, load_settings
from skillkit.environment.availability import Availability, check_availability
from skillkit.environment.needs import Need, Needs, cached_needs, find_needs
from skillkit.environment.needs.declare import declare, is_declarable
from skillkit.errors import BundleError, SkillkitError
from skillkit.loader import load
from skillkit.sources import Fetcher, parse_ref

_HEADINGS = ("KIND", "REQUIREMENT", "PLACE", "EVIDENCE", "AVAILABLE")


@dataclass(frozen=True)
class NeedsReport:
    name: str
    ref: str
    needs: Needs
    written: Mapping[Path, Sequence[Need]] | None = None
    """This has what --write added to each file."""


@click.command()
@click.argument("refs", metavar="SKILL...", nargs=-1, required=True)
@click.option(
    "--write",
    is_flag=True,
    help="Add the packages to the skill's requirements.txt or package.json.",
)
@sandbox_options
@registry_option
@offline_option
@output.json_option
def needs(
    refs: tuple[str, ...],
    write: bool,
    sandbox: str | None,
    image: str | None,
    registry: str | None,
    offline: bool,
    as_json: bool,
) -> None:
    """List the packages and programs that skills need, and whether the sandbox has them.

    SKILL is a folder (./report), a folder with skills under it, a zip, a git reference or a skill
    in the registry. None of its code is run.
    """
    settings = load_settings(sandbox=sandbox, image=image)
    reports: dict[str, NeedsReport] = {}
    failed = False
    for ref in _each_skill(refs):
        try:
            reports |= _reports_on(ref, write=write, registry=registry, offline=offline)
        except SkillkitError as error:  # One bad skill does not hide its neighbours.
            output.error(str(error))
            failed = True
    available = _availability([n for each in reports.values() for n in each.needs.found], settings)
    for report in reports.values():
        for warning in report.needs.warnings:
            output.warn(f"{report.name}: {warning}")
    if as_json:
        output.print_json({"skills": [_as_json(report, available) for report in reports.values()]})
    else:
        for report in reports.values():
            _print(report, available)
    if failed:
        raise click.exceptions.Exit(1)


def _each_skill(refs: Sequence[str]) -> Iterator[str]:
    """Yield a reference to each skill of a local source, so that one can fail by itself."""
    fetcher = Fetcher()
    for text in dict.fromkeys(refs):
        if not (ref := parse_ref(text)).local_path():
            yield text
            continue
        try:
            yield from (each.asked_as for each in fetcher.fetch([ref])[ref])
        except SkillkitError:  # Loading it reports the same error.
            yield text
    for notice in fetcher.notices:
        output.warn(notice)


def _reports_on(
    ref: str, *, write: bool, registry: str | None, offline: bool
) -> dict[str, NeedsReport]:
    """Return reports, by reference, on the skill and on each skill that it requires."""
    path = parse_ref(ref).local_path()
    if write and not (path and skill_folder(path)):
        raise BundleError(
            f"--write needs a skill's folder, and {ref} is not one",
            hint="Give the folder's path, like ./report.",
        )
    skills = load(ref, registry=registry, offline=offline)
    for warning in skills.warnings:
        output.warn(warning)
    reports = {}
    for skill in skills:
        report = NeedsReport(skill.name, skill.ref, cached_needs(skill.folder, skill.digest))
        if write and skill.path and (folder := skill_folder(Path(skill.path))):
            written = declare(folder, report.needs.found)
            report = replace(report, needs=find_needs(folder), written=written)
        reports[skill.ref] = report
    return reports


def _availability(found: Sequence[Need], settings: Settings) -> Mapping[Need, Availability]:
    if not found:
        return {}
    try:
        return asyncio.run(
            check_availability(found, backend=settings.sandbox, image=settings.image)
        )
    except SkillkitError as error:
        output.warn(f"cannot tell what the sandbox has: {error}")
        return {}


def _print(report: NeedsReport, available: Mapping[Need, Availability]) -> None:
    if not (found := report.needs.found):
        output.result(f"{report.name} needs no packages or programs.")
        return
    output.result(f"{report.name} needs:", bold=True)
    output.print_table(_HEADINGS, (_row(need, available.get(need)) for need in found))
    if report.written is not None:
        _print_written(report, report.written)
    output.result()


def _row(need: Need, availability: Availability | None) -> Sequence[str]:
    if availability is None:
        verdict = "unknown"
    else:
        verdict = "yes" if availability.present else f"no: {availability.advice}"
    requirement = without_hashes(need.requirement) + (" (guess)" if need.guess else "")
    return need.kind, requirement, f"{need.file}:{need.line}", need.evidence, verdict


def _print_written(report: NeedsReport, written: Mapping[Path, Sequence[Need]]) -> None:
    for path, added in written.items():
        output.note(f"Added to {path}: {', '.join(need.requirement for need in added)}")
    if not written:
        output.note(f"{report.name}: there is nothing to add.")
    undeclared = [need for need in report.needs.found if need.evidence != "declared"]
    if doubtful := [n.name for n in undeclared if n.kind != "program" and not is_declarable(n)]:
        output.note(f"Guesses and examples are for you to add, if right: {', '.join(doubtful)}")
    if programs := [n.name for n in undeclared if n.kind == "program" and n.evidence != "example"]:
        output.note(f"Name the programs in SKILL.md's `compatibility`: {', '.join(programs)}")


def _as_json(report: NeedsReport, available: Mapping[Need, Availability]) -> dict[str, object]:
    unknown = {"present": None, "advice": ""}
    return {
        "name": report.name,
        "ref": report.ref,
        "needs": [
            asdict(need) | (asdict(available[need]) if need in available else unknown)
            for need in report.needs.found
        ],
        "warnings": report.needs.warnings,
        "written": {
            str(path): [need.requirement for need in added]
            for path, added in (report.written or {}).items()
        },
    }
