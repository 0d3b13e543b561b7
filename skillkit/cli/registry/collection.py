"""`skillkit collection`."""

from collections.abc import Sequence

import click

from skillkit import wire
from skillkit.cli import output
from skillkit.cli.options import namespace_filter
from skillkit.cli.registry.options import client_options
from skillkit.cli.registry.wording import states, summary
from skillkit.client import collections
from skillkit.client.registry import RegistryClient, connect
from skillkit.text import count

_name_argument = click.argument("name")
_members_argument = click.argument("members", metavar="SKILL...", nargs=-1, required=True)


@click.group()
def collection() -> None:
    """Keep named lists of skills, which `skillkit add` installs together.

    A collection is named like a skill, as in team/starter. Each SKILL is a reference such as
    team/report or team/report@^1.2, in any namespace that you can read.
    """


@collection.command()
@_name_argument
@click.argument("members", metavar="[SKILL]...", nargs=-1)
@click.option("--description", metavar="TEXT", default="", help="What it is for.")
@client_options
def create(
    name: str, members: Sequence[str], description: str, registry: str | None, as_json: bool
) -> None:
    """Create a collection, in a namespace where you publish."""
    with connect(registry) as client:
        created = collections.create_collection(client, name, members, description=description)
        _show(client, created, as_json=as_json)


@collection.command()
@_name_argument
@_members_argument
@client_options
def add(name: str, members: Sequence[str], registry: str | None, as_json: bool) -> None:
    """Add skills to a collection, or change the versions that it asks for."""
    with connect(registry) as client:
        _show(client, collections.update_collection(client, name, add=members), as_json=as_json)


@collection.command()
@_name_argument
@_members_argument
@client_options
def remove(name: str, members: Sequence[str], registry: str | None, as_json: bool) -> None:
    """Take skills out of a collection."""
    with connect(registry) as client:
        _show(client, collections.update_collection(client, name, remove=members), as_json=as_json)


@collection.command("set")
@_name_argument
@click.option("--description", metavar="TEXT", required=True, help="What it is for.")
@client_options
def set_description(name: str, description: str, registry: str | None, as_json: bool) -> None:
    """Change a collection's description."""
    with connect(registry) as client:
        changed = collections.update_collection(client, name, description=description)
        _show(client, changed, as_json=as_json)


@collection.command()
@_name_argument
@client_options
def show(name: str, registry: str | None, as_json: bool) -> None:
    """Show a collection, and the version that each of its skills is at."""
    with connect(registry) as client:
        _show(client, collections.get_collection(client, name), as_json=as_json)


@collection.command("list")
@namespace_filter
@client_options
def list_collections(namespace: str | None, registry: str | None, as_json: bool) -> None:
    """List the collections that you can read, by name."""
    with connect(registry) as client:
        found = collections.list_collections(client, namespace)
    if as_json:
        output.print_json({"collections": [each.model_dump() for each in found]})
    elif found:
        output.print_table(
            ["NAME", "SKILLS", "DESCRIPTION"],
            ([each.id, len(each.members), summary(each.description)] for each in found),
        )
    else:
        output.note("No collections. Make one with: skillkit collection create NAME SKILL...")


@collection.command()
@_name_argument
@client_options
def delete(name: str, registry: str | None, as_json: bool) -> None:
    """Delete a collection. Its skills stay in the registry."""
    with connect(registry) as client:
        deleted = collections.delete_collection(client, name)
    if as_json:
        output.print_json({"collection": deleted.model_dump()})
    else:
        output.result(f"Deleted the collection {deleted.id}.")


def _show(client: RegistryClient, shown: wire.Collection, *, as_json: bool) -> None:
    if as_json:
        output.print_json({"collection": shown.model_dump()})
        return
    output.result(shown.id, bold=True)
    if shown.description:
        output.result(shown.description)
    if shown.members:
        output.result()
        output.print_table(
            ["SKILL", "VERSION", "LABEL", ""], map(_row, shown.members, client.find(shown.members))
        )
    if shown.hidden:
        output.warn(f"it has {count(shown.hidden, 'skill')} that you may not read")
    elif not shown.members:
        output.note(f"It is empty. Fill it with: skillkit collection add {shown.id} SKILL...")


def _row(member: str, version: wire.Version | None) -> list[str]:
    if version is None:
        return [member, "-", "-", "the registry has no such version"]
    remarks = [*states(version), *([str(version.deprecation)] if version.deprecation else [])]
    return [member, version.version, version.shown_label or "-", ", ".join(remarks)]
