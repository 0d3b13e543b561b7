"""Prints findings as text, JSON or SARIF, for every command that checks skills."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

import click

from skillkit.bundle.files.disk import LocalPath, skill_folder
from skillkit.bundle.findings import Finding, Rule
from skillkit.cli.author.sarif import sarif_log
from skillkit.cli.output import count, one_line, print_json, result, styled

Format: TypeAlias = Literal["text", "json", "sarif"]
Command = TypeVar("Command", bound=Callable[..., object])

_COLOURS = {"error": "red", "warning": "yellow"}


@dataclass(frozen=True)
class CheckedSkill:
    """A skill's findings. `details` are further keys for its entry in JSON."""

    path: Path
    findings: Sequence[Finding]
    details: Mapping[str, object] = field(default_factory=dict)

    @property
    def exists(self) -> bool:
        """This is False for a mistyped path. A skill in a repository has no path on disk either."""
        is_unreadable = [finding.rule for finding in self.findings] == ["unreadable"]
        return not is_unreadable or os.path.lexists(LocalPath.parse(self.path).source)


def format_option(command: Command) -> Command:
    """Add `--format` and `--json`, which reach the command as `output_format`."""
    as_json = click.option(
        "--json", "output_format", flag_value="json", help="The same as --format json."
    )
    chosen = click.option(
        "--format",
        "output_format",
        type=click.Choice(["text", "json", "sarif"]),
        default="text",
        show_default=True,
        help="How to print the findings.",
    )
    return chosen(as_json(command))


def print_run(
    skills: Sequence[CheckedSkill],
    output_format: Format,
    rules: Mapping[str, Rule],
    *,
    verb: str = "Checked",
    details: Mapping[str, object] | None = None,
) -> None:
    """Print a whole run. `verb` starts the text's last line; `details` are further JSON keys."""
    if output_format == "sarif":
        print_json(sarif_log([(skill.path, skill.findings) for skill in skills], rules))
    elif output_format == "json":
        entries = [
            {"path": str(each.path), **each.details, "findings": list(map(asdict, each.findings))}
            for each in skills
        ]
        print_json({"skills": entries, **(details or {})})
    else:
        for skill in skills:
            print_findings(skill.path, skill.findings)
        severities = [finding.severity for skill in skills for finding in skill.findings]
        totals = ", ".join(count(severities.count(each), each) for each in ("error", "warning"))
        result(f"{verb} {count(sum(each.exists for each in skills), 'skill')}: {totals}")


def print_findings(path: Path, findings: Iterable[Finding], *, err: bool = False) -> None:
    """Print the place, the cause and the way out of each finding in the skill at `path`."""
    for finding in findings:
        rule = styled(f"{finding.severity}[{finding.rule}]", fg=_COLOURS[finding.severity])
        parts = place_of(path, finding.file, finding.line), finding.message, finding.remedy
        # A line break in a key or a file name could otherwise pass for another finding.
        place, message, remedy = (styled(one_line(part)) for part in parts)
        click.echo(f"{place}: {rule} {message}\n  {remedy}", err=err)


def place_of(skill: Path, file: str, line: int | None) -> str:
    path = (skill_folder(skill) or skill) / file
    return f"{path}:{line}" if line else str(path)
