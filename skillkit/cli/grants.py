"""Defines the `skillkit grants` commands."""

from collections.abc import Mapping

import click

from skillkit.cli import output
from skillkit.config import user_path
from skillkit.errors import SkillkitError
from skillkit.grants import Grant, read_grants, revoke
from skillkit.loader.skill import local_source


@click.group()
def grants() -> None:
    """Show or take back what skills have been allowed."""


@grants.command("list")
@output.json_option
def list_grants(as_json: bool) -> None:
    """Show the hosts, secrets and packages that each skill may have."""
    given = read_grants()
    if as_json:
        output.print_json({"grants": _as_json(given)})
    elif given:
        rows = [
            (grant.name, kind, " ".join(entries), source)
            for source, grant in given.items()
            for kind, entries in grant.permissions.listed().items()
            if entries
        ]
        output.print_table(("SKILL", "KIND", "GRANTED", "SOURCE"), rows)
    else:
        output.note("No skill has been granted anything.")


@grants.command("revoke")
@click.argument("skills", nargs=-1, metavar="[SKILL]...")
@click.option("--all", "everything", is_flag=True, help="Revoke every skill's grants.")
@output.json_option
def revoke_grants(skills: tuple[str, ...], everything: bool, as_json: bool) -> None:
    """Forget a skill's grants, so that its next run asks again.

    A SKILL is a name, an ID or a path. A name stands for every skill that has it.
    """
    if bool(skills) == everything:
        raise click.UsageError("Give either the skills or --all.")
    given = read_grants()
    chosen = dict(given) if everything else {}
    for skill in skills:
        chosen |= _matching(skill, given)
    revoke(list(chosen))
    if as_json:
        output.print_json({"revoked": _as_json(chosen)})
    else:
        for source, grant in chosen.items():
            output.result(f"Revoked {grant.name} ({source})")


def _matching(skill: str, given: Mapping[str, Grant]) -> dict[str, Grant]:
    matches = {
        source: grant
        for source, grant in given.items()
        if skill in (grant.name, source, source.rpartition("/")[2])
        or local_source(user_path(skill)) == source
    }
    if not matches:
        raise SkillkitError(f"{skill} has no grants", hint="See them with: skillkit grants list")
    return matches


def _as_json(given: Mapping[str, Grant]) -> list[dict[str, object]]:
    return [
        {"name": grant.name, "source": source, **grant.permissions.listed()}
        for source, grant in given.items()
    ]
