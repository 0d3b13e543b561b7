"""`skillkit user`."""

import click

from skillkit import wire
from skillkit.cli import output
from skillkit.cli.registry.options import client_options
from skillkit.cli.registry.token import show_secret
from skillkit.client.accounts import open_accounts


@click.group()
def user() -> None:
    """Add, list or disable users. This needs an admin of the whole registry."""


@user.command()
@click.argument("name")
@click.option("--admin", is_flag=True, help="Make them an admin of the whole registry.")
@click.option("--no-token", is_flag=True, help="Make no first token, as for a CI account.")
@client_options
def add(name: str, admin: bool, no_token: bool, registry: str | None, as_json: bool) -> None:
    """Add a user, and print a first token that can do whatever they can."""
    with open_accounts(registry) as accounts:
        added = accounts.add_user(name, admin=admin)
        first = None if no_token else accounts.create_token("first", role="admin", user=name)
    if as_json:
        output.print_json({"user": added.model_dump(), "token": first and first.model_dump()})
        return
    advice = "" if admin else f" Give them a role: skillkit namespace grant NAMESPACE {name} ROLE"
    output.note(f"Added {name}.{advice}")
    if first:
        show_secret(first, accounts.url)


@user.command("list")
@client_options
def list_users(registry: str | None, as_json: bool) -> None:
    """List the users, by name."""
    with open_accounts(registry) as accounts:
        users = accounts.users()
    if as_json:
        output.print_json({"users": [each.model_dump() for each in users]})
    else:
        output.print_table(["NAME", "ADMIN", "STATE"], map(_row, users))


@user.command("set")
@click.argument("name")
@click.option("--admin/--no-admin", default=None, help="Whether they manage the whole registry.")
@client_options
def set_user(name: str, admin: bool | None, registry: str | None, as_json: bool) -> None:
    """Make a user an admin of the whole registry, or no longer one."""
    if admin is None:
        raise click.UsageError("Give --admin or --no-admin.")
    _update(name, registry, as_json, admin=admin)


@user.command()
@click.argument("name")
@client_options
def disable(name: str, registry: str | None, as_json: bool) -> None:
    """Stop all of a user's tokens at once. What they published stays."""
    _update(name, registry, as_json, disabled=True)


@user.command()
@click.argument("name")
@client_options
def enable(name: str, registry: str | None, as_json: bool) -> None:
    """Let a disabled user's tokens work again."""
    _update(name, registry, as_json, disabled=False)


def _update(name: str, registry: str | None, as_json: bool, **change: bool) -> None:
    with open_accounts(registry) as accounts:
        updated = accounts.update_user(name, **change)
    if as_json:
        output.print_json({"user": updated.model_dump()})
    else:
        output.result(
            f"{name} is {_state(updated)}, and {'' if updated.admin else 'not '}an admin."
        )


def _row(each: wire.User) -> list[str]:
    return [each.id, "yes" if each.admin else "no", _state(each)]


def _state(each: wire.User) -> str:
    return "disabled" if each.disabled else "active"
