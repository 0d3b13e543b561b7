"""Defines the `skillkit stage` command."""

from pathlib import Path

import click

from skillkit.cli import output
from skillkit.cli.options import offline_option, registry_option
from skillkit.config import user_path
from skillkit.loader import LoadedSkill, load
from skillkit.loader.catalog import CONTAINER_ROOT, location

_WARNINGS_SHOWN = 30


@click.command()
@click.argument("refs", metavar="REF...", nargs=-1, required=True)
@click.option(
    "--into",
    metavar="DIR",
    required=True,
    type=click.Path(path_type=Path),
    help="The folder that gets one folder for each skill.",
)
@click.option(
    "--root", default=CONTAINER_ROOT, show_default=True, help="Where the model will find DIR."
)
@registry_option
@offline_option
@output.json_option
def stage(
    refs: tuple[str, ...], into: Path, root: str, registry: str | None, offline: bool, as_json: bool
) -> None:
    """Unpack skills for a container and print their catalog.

    REF is a folder (./report), a zip or a URL, with one skill or many, or a skill in the registry:
    an ID, a name or namespace/name, optionally with @3, @1.2.0, @^1.2 or @latest.

    \b
      skillkit stage sales-report@^1 ./my-skill --into build/skills
    """
    skills = load(*refs, registry=registry, offline=offline)
    for warning in skills.warnings[:_WARNINGS_SHOWN]:
        output.warn(warning)
    if more := len(skills.warnings[_WARNINGS_SHOWN:]):
        output.warn(f"and {more:,} more; --json lists them all")
    into = user_path(into)
    skills.stage(into)
    if as_json:
        output.print_json(
            {
                "skills": [_entry(skill, into, root) for skill in skills],
                "catalog": skills.catalog(root),
                "warnings": skills.warnings,
            }
        )
    else:
        output.note(f"Staged {output.count(len(skills), 'skill')} in {into}.")
        output.result(skills.catalog(root))


def _entry(skill: LoadedSkill, into: Path, root: str) -> dict[str, str | None]:
    return {
        "ref": skill.ref,
        "id": skill.id,
        "name": skill.name,
        "description": skill.description,
        "version": skill.version,
        "label": skill.label,
        "digest": skill.digest,
        "path": str(into.absolute() / skill.name),
        "location": location(skill, root),
    }
