"""`skillkit validate`: check skills and report every problem."""

import os
import shlex
import signal
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from skillkit.bundle import RULES, Finding, validate_path
from skillkit.bundle.files.disk import distinct_skills, skill_folder
from skillkit.bundle.frontmatter.skill import catalog_tokens
from skillkit.bundle.validation.project import Projects, require_ignorable
from skillkit.bundle.validation.targets import TARGETS, Target
from skillkit.cli.author.catalog_cost import CatalogCost, EntryCost, print_cost
from skillkit.cli.author.findings import Checked, Format, format_option, place_of, print_run
from skillkit.cli.output import note, one_line, result, warn
from skillkit.errors import BundleError, ConfigError

_SKILLS_PER_WORKER = 250  # Fewer do not repay the start of a process.
_SKILLS_PER_TASK = 100


class _Review(NamedTuple):
    """What a worker sends back, and is kept until the end of the run. The body is not."""

    findings: tuple[Finding, ...]
    name: str | None = None
    description: str | None = None
    version: str | None = None
    tokens: int = 0
    name_at: tuple[str, int | None] = ("", None)


@dataclass
class _Job:
    path: Path
    ignored: frozenset[str]
    fixed: list[dict[str, object]] | None = None


def _ignorable(_: click.Context, __: click.Parameter, rules: tuple[str, ...]) -> frozenset[str]:
    try:
        return require_ignorable(rules, "--ignore")
    except ConfigError as failure:
        raise click.UsageError(str(failure)) from failure


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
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
    The default is the current folder.
    """
    targets = [TARGETS[name] for name in dict.fromkeys(target_names)]
    projects = Projects()
    # Every project file is read first, so that a bad one stops the run before any edit.
    jobs = [
        _Job(path, ignore | projects.ignored_rules(path))
        for path in distinct_skills(paths or [Path()])
    ]
    if fix:
        for job in jobs:
            _fix(job, output_format)
    reviews = _review_all([str(job.path) for job in jobs], targets)
    reviewed = list(_with_duplicate_names(zip(jobs, reviews, strict=True)))

    skills = [_checked(job, review) for job, review in reviewed]
    cost = CatalogCost.of(
        [EntryCost(each.name, str(job.path), each.tokens) for job, each in reviewed if each.name]
    )
    print_run(skills, output_format, RULES, details={"catalog": asdict(cost)})
    if output_format == "text":
        print_cost(cost, targets)
    if any(strict or each.severity == "error" for skill in skills for each in skill.findings):
        raise click.exceptions.Exit(1)


def _review_all(paths: list[str], targets: Sequence[Target]) -> list[_Review]:
    review = partial(_review, targets=targets)
    workers = min(os.cpu_count() or 1, len(paths) // _SKILLS_PER_WORKER)
    if workers < 2:
        return list(map(review, paths))
    from multiprocessing import Pool

    # Ctrl-C is for this process to report.
    with Pool(workers, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        return pool.map(review, paths, chunksize=_SKILLS_PER_TASK)


def _review(path: str, targets: Sequence[Target]) -> _Review:
    report = validate_path(Path(path), targets=targets)
    if not (skill := report.skill):
        return _Review(report.findings)
    name_at, tokens = (skill.skill_file, report.name_line), catalog_tokens(skill)
    return _Review(report.findings, skill.name, skill.description, skill.version, tokens, name_at)


def _fix(job: _Job, output_format: Format) -> None:
    from skillkit.bundle.fix.folder import fix_skill

    path = job.path
    job.fixed = []
    if not (folder := skill_folder(path)):
        if os.path.lexists(path):
            warn(one_line(f"{path} was not fixed: a zip cannot be. Fix its folder, then pack it."))
        return
    try:
        fixes = fix_skill(folder, skip=job.ignored)
    except BundleError as failure:
        warn(one_line(f"{path} was not fixed: {failure}"))
        return
    job.fixed = [asdict(each) for each in fixes]
    job.path = path if os.path.lexists(path) else folder  # A skill.md has been renamed.
    say = result if output_format == "text" else note
    for each in fixes:
        say(
            one_line(f"{place_of(folder, each.file, each.line)}: fixed[{each.rule}] {each.summary}")
        )


def _with_duplicate_names(
    reviewed: Iterable[tuple[_Job, _Review]],
) -> Iterator[tuple[_Job, _Review]]:
    firsts: dict[str, _Job] = {}
    for job, review in reviewed:
        if review.name and (first := firsts.setdefault(review.name, job)) is not job:
            message = f'the skill at {first.path} is named "{review.name}" too'
            remedy = "Rename one of them: an agent that is given both may use either."
            twin = Finding.of("duplicate-name", *review.name_at, message, remedy)
            review = review._replace(findings=(*review.findings, twin))
        yield job, review


def _checked(job: _Job, review: _Review) -> Checked:
    findings = [each for each in review.findings if each.rule not in job.ignored]
    details = {"name": review.name, "description": review.description, "version": review.version}
    if job.fixed is None:
        return Checked(job.path, [_offer_fix(each, job.path) for each in findings], details)
    return Checked(job.path, findings, {"fixed": job.fixed, **details})


def _offer_fix(finding: Finding, path: Path) -> Finding:
    if not (RULES[finding.rule].fixable and skill_folder(path)):
        return finding
    command = shlex.join(["skillkit", "validate", "--fix", str(path)])
    return replace(finding, remedy=f"{finding.remedy.removesuffix('.')}, or run: {command}")
