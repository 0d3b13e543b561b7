"""`skillkit validate`: check skills and report every problem."""

import os
import shlex
import signal
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click

from skillkit.bundle import RULES, Finding
from skillkit.bundle.files.disk import LocalPath, skill_folder
from skillkit.bundle.finder.local import LocalSkill, LocalSources
from skillkit.bundle.frontmatter.skill import catalog_tokens
from skillkit.bundle.validation.project import ignored_rules, require_ignorable
from skillkit.bundle.validation.report import validate_files
from skillkit.bundle.validation.targets import TARGETS, Target
from skillkit.cli.author.findings import CheckedSkill, Format, format_option, place_of, print_run
from skillkit.cli.author.sources import skills_to_check
from skillkit.cli.output import note, one_line, result, warn
from skillkit.errors import BundleError, ConfigError
from skillkit.text import listing

_SKILLS_PER_WORKER = 250  # Fewer do not repay the start of a process.
_SKILLS_PER_TASK = 100
_COSTLIEST_SHOWN = 5


class _SkillSummary(NamedTuple):
    """What a worker returns about a skill. It omits the body, as all are kept until the end."""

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
@click.argument("paths", nargs=-1, type=click.Path())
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
    paths: tuple[str, ...],
    fix: bool,
    strict: bool,
    target_names: tuple[str, ...],
    ignore: frozenset[str],
    output_format: Format,
) -> None:
    """Check skills and report every problem.

    Each of PATHS is a skill's folder, its SKILL.md, a zip, a folder with skills under it,
    or a git URL. The default is the current folder.

    \b
      skillkit validate --fix skills/
    """
    if fix and any("://" in each for each in paths):
        raise click.UsageError("--fix changes files on disk, so clone the repository first")
    targets = [TARGETS[name] for name in dict.fromkeys(target_names)]
    with LocalSources() as sources:
        found = skills_to_check(sources, paths)
        # Every project file is read first, so that a bad one stops the run before any edit.
        rules = ignored_rules([each.path for each in found])
        jobs = [_Job(each.path, ignore | off) for each, off in zip(found, rules, strict=True)]
        if fix:
            for job, skill in zip(jobs, found, strict=True):
                _fix(job, output_format)
                for alias in skill.aliases if job.fixed else ():  # A copy is to stay one.
                    _fix(_Job(alias, job.ignored), output_format)
        summaries = _validate_all(found, targets)
    for notice in sources.notices:
        warn(one_line(notice))
    claims = sorted(zip(found, jobs, summaries, strict=True), key=lambda each: each[0].precedence)
    first_paths = {summary.name: job.path for _, job, summary in reversed(claims) if summary.name}
    if len(first_paths) > 1:
        _add_overlaps(jobs, summaries, first_paths)
    skills = [_checked(*pair, first_paths) for pair in zip(jobs, summaries, strict=True)]
    costs: list[dict[str, Any]] = [
        {"name": summary.name, "path": str(job.path), "tokens": summary.tokens}
        for job, summary in zip(jobs, summaries, strict=True)
        if summary.name
    ]
    tokens = sum(cost["tokens"] for cost in costs)
    costliest = sorted(costs, key=lambda cost: -cost["tokens"])[:_COSTLIEST_SHOWN]
    catalog = {"tokens": tokens, "costliest": costliest}
    print_run(skills, output_format, RULES, details={"catalog": catalog})
    if output_format == "text" and 0 < (usable := len(first_paths)) < len(skills):
        unreadable = len(skills) - len(costs)
        result(
            f"Usable: {usable:,}, without {unreadable:,} that cannot be read "
            f"and {len(costs) - usable:,} whose name is taken"
        )
    if output_format == "text" and costs:
        _print_catalog_cost(tokens, costliest, targets)
    if any(strict or each.severity == "error" for skill in skills for each in skill.findings):
        raise click.exceptions.Exit(1)


def _validate_all(skills: list[LocalSkill], targets: Sequence[Target]) -> list[_SkillSummary]:
    check = partial(_validate_one, targets=targets)
    workers = min(os.cpu_count() or 1, len(skills) // _SKILLS_PER_WORKER)
    if workers < 2 or not all(each.place_on_disk for each in skills):  # An open zip cannot be sent.
        return list(map(check, skills))
    from multiprocessing import Pool

    # Ctrl-C is for this process to report.
    with Pool(workers, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        return pool.map(check, skills, chunksize=_SKILLS_PER_TASK)


def _validate_one(found: LocalSkill, targets: Sequence[Target]) -> _SkillSummary:
    report = validate_files(found.read, targets=targets)
    if not (skill := report.skill):
        return _SkillSummary(report.findings)
    name_at, tokens = (skill.skill_file, report.name_line), catalog_tokens(skill)
    return _SkillSummary(
        report.findings, skill.name, skill.description, skill.version, tokens, name_at
    )


def _fix(job: _Job, output_format: Format) -> None:
    from skillkit.bundle.fix.folder import fix_skill

    path = job.path
    job.fixed = []
    if not (folder := skill_folder(path)):
        if LocalPath.parse(path).source.is_file():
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
        place = place_of(folder, each.file, each.line)
        say(one_line(f"{place}: fixed[{each.rule}] {each.summary}"))


def _add_overlaps(
    jobs: Sequence[_Job], summaries: list[_SkillSummary], first_paths: Mapping[str, Path]
) -> None:
    """Add a finding to the first of each group of skills that describe the same job."""
    from skillkit.search import overlap  # One skill alone never needs it.

    compared = [  # A skill whose name is taken has been reported already.
        (position, summary.name, summary.description or "")
        for position, (job, summary) in enumerate(zip(jobs, summaries, strict=True))
        if summary.name and first_paths[summary.name] == job.path and "overlap" not in job.ignored
    ]
    remedy = (
        "An agent may pick either. Say in each description what sets it apart, or keep one skill. "
        "If that is meant, add --ignore overlap."
    )
    for group in overlap.groups(overlap.profiles(each[1:] for each in compared)):
        first, *others = (compared[member][0] for member in group)
        places = listing([f'"{summaries[at].name}" at {jobs[at].path}' for at in others])
        summary = summaries[first]
        message = f"the description competes with that of {places}"
        finding = Finding.of("overlap", *summary.name_at, message, remedy)
        summaries[first] = summary._replace(findings=(*summary.findings, finding))


def _checked(job: _Job, summary: _SkillSummary, first_paths: Mapping[str, Path]) -> CheckedSkill:
    """Return a skill's final findings. `first_paths` has the skill that keeps each name."""
    findings = list(summary.findings)
    if summary.name and (first := first_paths[summary.name]) != job.path:
        message = f'the skill at {first} is named "{summary.name}" too'
        remedy = "Rename one of them: an agent that is given both may use either."
        findings.append(Finding.of("duplicate-name", *summary.name_at, message, remedy))
    findings = [each for each in findings if each.rule not in job.ignored]
    details = {"name": summary.name, "description": summary.description, "version": summary.version}
    if job.fixed is None:
        return CheckedSkill(job.path, [_offer_fix(each, job.path) for each in findings], details)
    return CheckedSkill(job.path, findings, {"fixed": job.fixed, **details})


def _print_catalog_cost(
    tokens: int, costliest: Sequence[dict[str, Any]], targets: Sequence[Target]
) -> None:
    result(f"Catalog: about {tokens:,} tokens in every request")
    if len(costliest) > 1:
        result("  Costliest: " + ", ".join(f"{e['name']} ({e['tokens']:,})" for e in costliest))
    for target in targets:
        if (budget := target.catalog_tokens) and tokens > budget:
            result(f"  Past about {budget:,}, {target.title} cuts descriptions, then omits skills.")


def _offer_fix(finding: Finding, path: Path) -> Finding:
    if not (RULES[finding.rule].fixable and skill_folder(path)):
        return finding
    command = shlex.join(["skillkit", "validate", "--fix", str(path)])
    return replace(finding, remedy=f"{finding.remedy.removesuffix('.')}, or run: {command}")
