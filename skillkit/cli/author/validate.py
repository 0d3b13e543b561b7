"""`skillkit validate`: check skills and report every problem."""

import os
import shlex
import signal
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

import click

from skillkit.bundle import RULES, Finding, Report, find_skills, validate_path
from skillkit.bundle.cost import catalog_tokens
from skillkit.bundle.disk import skill_folder
from skillkit.bundle.project import Projects, require_ignorable
from skillkit.bundle.targets import TARGETS, Target
from skillkit.cli.author.catalog_cost import CatalogCost, EntryCost, print_cost
from skillkit.cli.author.findings import Checked, Format, format_option, place_of, print_run
from skillkit.cli.output import note, one_line, result, warn
from skillkit.errors import BundleError, ConfigError

_SKILLS_PER_WORKER = 250  # Fewer do not repay the start of a process.


@dataclass
class _Outcome:
    """What is kept of a skill until the end of the run. Its body is not."""

    path: Path
    ignored: frozenset[str]
    findings: list[Finding] = field(default_factory=list)
    details: dict[str, object] = field(default_factory=dict)
    cost: EntryCost | None = None
    name_at: tuple[str, int | None] = ("", None)

    def record(self, report: Report) -> None:
        skill = report.skill
        self.findings += report.findings
        self.details |= {
            "name": skill and skill.name,
            "description": skill and skill.description,
            "version": skill and skill.version,
        }
        if skill:
            self.cost = EntryCost(skill.name, str(self.path), catalog_tokens(skill))
            self.name_at = (skill.skill_file, report.name_line)


def _ignorable(_: click.Context, __: click.Parameter, rules: tuple[str, ...]) -> frozenset[str]:
    try:
        return require_ignorable(rules, "--ignore")
    except ConfigError as failure:
        raise click.UsageError(str(failure)) from failure


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--fix", is_flag=True, help="First mend what can be mended mechanically.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option(
    "--target",
    "target_names",
    multiple=True,
    type=click.Choice(list(TARGETS)),
    help="Also check this consumer's limits and keys. Can be repeated.",
)
@click.option(
    "--ignore",
    metavar="RULE",
    multiple=True,
    callback=_ignorable,
    help="Switch a rule off. Can be repeated.",
)
@format_option
def validate(
    paths: tuple[Path, ...],
    fix: bool,
    strict: bool,
    target_names: tuple[str, ...],
    ignore: frozenset[str],
    output_format: Format,
) -> None:
    """Check skills and report every problem.

    Each of PATHS is a skill's folder, its SKILL.md, a zip, or a folder with skills under it.
    """
    targets = [TARGETS[name] for name in dict.fromkeys(target_names)]
    projects = Projects()
    # Every project file is read first, so that a bad one stops the run before any edit.
    outcomes = [_Outcome(path, ignore | projects.ignored_rules(path)) for path in _skills(paths)]
    if fix:
        for outcome in outcomes:
            _fix(outcome, output_format)
    outcomes = _check_all(outcomes, targets)
    _check_names(outcomes)

    skills = [
        Checked(each.path, list(_shown(each, offer_fix=not fix)), each.details) for each in outcomes
    ]
    cost = CatalogCost.of([each.cost for each in outcomes if each.cost])
    print_run(skills, output_format, RULES, details={"catalog": asdict(cost)})
    if output_format == "text":
        print_cost(cost, targets)
    if any(strict or each.severity == "error" for skill in skills for each in skill.findings):
        raise click.exceptions.Exit(1)


def _skills(paths: Sequence[Path]) -> list[Path]:
    """Each skill once, by however many paths and links it is reached."""
    skills: dict[object, Path] = {}
    for path in paths:
        # A folder with no skill under it is checked as one, so that it cannot pass in silence.
        for skill in find_skills(path) or [path]:
            try:
                status = (skill_folder(skill) or skill).stat()
            except OSError:
                skills.setdefault(skill, skill)
            else:
                skills.setdefault((status.st_dev, status.st_ino), skill)
    return list(skills.values())


def _check_all(outcomes: list[_Outcome], targets: Sequence[Target]) -> list[_Outcome]:
    check = partial(_check, targets=targets)
    workers = min(os.cpu_count() or 1, len(outcomes) // _SKILLS_PER_WORKER)
    if workers < 2:
        return list(map(check, outcomes))
    from multiprocessing import Pool

    # Ctrl-C is for this process to report.
    with Pool(workers, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        return pool.map(check, outcomes, chunksize=50)


def _check(outcome: _Outcome, targets: Sequence[Target]) -> _Outcome:
    outcome.record(validate_path(outcome.path, targets=targets))
    return outcome


def _fix(outcome: _Outcome, output_format: Format) -> None:
    from skillkit.bundle.fix import fix_skill

    path = outcome.path
    outcome.details["fixed"] = []
    if not (folder := skill_folder(path)):
        if os.path.lexists(path):
            warn(one_line(f"{path} was not fixed: a zip cannot be. Fix its folder, then pack it."))
        return
    try:
        fixes = fix_skill(folder, skip=outcome.ignored)
    except BundleError as failure:
        warn(one_line(f"{path} was not fixed: {failure}"))
        return
    outcome.details["fixed"] = [asdict(each) for each in fixes]
    outcome.path = path if os.path.lexists(path) else folder  # A skill.md has been renamed.
    say = result if output_format == "text" else note
    for each in fixes:
        say(
            one_line(f"{place_of(folder, each.file, each.line)}: fixed[{each.rule}] {each.summary}")
        )


def _check_names(outcomes: Sequence[_Outcome]) -> None:
    by_name = defaultdict(list)
    for outcome in outcomes:
        if outcome.cost:
            by_name[outcome.cost.name].append(outcome)
    for name, (first, *others) in by_name.items():
        for outcome in others:
            message = f'the skill at {first.path} is named "{name}" too'
            remedy = "Rename one of them: an agent that is given both may use either."
            outcome.findings.append(Finding.of("duplicate-name", *outcome.name_at, message, remedy))


def _shown(outcome: _Outcome, *, offer_fix: bool) -> Iterator[Finding]:
    for finding in outcome.findings:
        if finding.rule in outcome.ignored:
            continue
        if offer_fix and RULES[finding.rule].fixable and skill_folder(outcome.path):
            command = shlex.join(["skillkit", "validate", "--fix", str(outcome.path)])
            yield replace(finding, remedy=f"{finding.remedy.removesuffix('.')}, or run: {command}")
        else:
            yield finding
