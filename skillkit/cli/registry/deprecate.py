"""`skillkit deprecate`."""

import click

from skillkit import wire
from skillkit.bundle import DEFAULT_NAMESPACE
from skillkit.cli import output
from skillkit.cli.registry.options import client_options
from skillkit.client import lifecycle
from skillkit.client.registry import RegistryClient, connect
from skillkit.errors import NotFoundError


@click.command()
@click.argument("name", metavar="SKILL")
@click.option("--successor", metavar="SKILL", help="The skill to use in its place.")
@click.option("--reason", metavar="TEXT", default="", help="Why, for its users to see.")
@click.option("--undo", is_flag=True, help="Take the mark away.")
@client_options
def deprecate(
    name: str, successor: str | None, reason: str, undo: bool, registry: str | None, as_json: bool
) -> None:
    """Mark a skill as deprecated. It still loads, but `list`, `search` and `add` say so.

    SKILL is an ID, a name or namespace/name. To withdraw one version, use `skillkit yank`.
    """
    if undo and (successor or reason):
        raise click.UsageError("--undo takes no --successor or --reason.")
    if "@" in name or "@" in (successor or ""):
        raise click.UsageError("name skills without a version. To withdraw one, use yank.")
    with connect(registry) as client:
        [default] = client.locate([name])
        if undo:
            skill = lifecycle.undeprecate(client, default.skill_id)
        else:
            if successor:
                _require_full_name(client, successor, default.namespace)
            # The registry checks the text, and says what is wrong with it.
            mark = wire.Deprecation.model_construct(reason=reason, successor=successor)
            skill = lifecycle.deprecate(client, default.skill_id, mark)
    if as_json:
        output.print_json({"skill": skill.model_dump()})
    else:
        output.result(f"{skill.namespace}/{skill.name} is {skill.deprecation or 'not deprecated'}")


def _require_full_name(client: RegistryClient, successor: str, namespace: str) -> None:
    """Refuse a name alone that exists only in the deprecated skill's own namespace."""
    if "/" not in successor:
        named, sibling = client.find([successor, f"{namespace}/{successor}"])
        if sibling and not named:
            raise NotFoundError(
                f"a name alone means {DEFAULT_NAMESPACE}/{successor}, which does not exist",
                hint=f"Write: --successor {namespace}/{successor}",
            )
