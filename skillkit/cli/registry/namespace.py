"""`skillkit namespace`."""

import click

from skillkit import wire
from skillkit.cli import output
from skillkit.cli.options import combined
from skillkit.cli.registry.options import ROLES, client_options
from skillkit.client.accounts import open_accounts

_rule_options = combined(
    click.option(
        "--public/--private", default=None, help="Whether anyone may read it, with no token."
    ),
    click.option(
        "--require-review/--no-require-review",
        default=None,
        help="Whether a second person must approve each new version.",
    ),
    click.option(
        "--require-eval/--no-require-eval",
        default=None,
        help="Whether a version needs an eval result to become the default.",
    ),
)


@click.group()
def namespace() -> None:
    """Create namespaces, and set their members and rules."""


@namespace.command()
@click.argument("name")
@_rule_options
@client_options
def create(name: str, registry: str | None, as_json: bool, **rules: bool | None) -> None:
    """Create a namespace, by default private and without review."""
    with open_accounts(registry) as accounts:
        _show(accounts.create_namespace(name, **rules), as_json)


@namespace.command("set")
@click.argument("name")
@_rule_options
@client_options
def set_rules(name: str, registry: str | None, as_json: bool, **rules: bool | None) -> None:
    """Make a namespace public or private, or require review or evals."""
    if all(value is None for value in rules.values()):
        raise click.UsageError("Give a rule to change, such as --public or --require-review.")
    with open_accounts(registry) as accounts:
        _show(accounts.update_namespace(name, **rules), as_json)


@namespace.command("list")
@client_options
def list_namespaces(registry: str | None, as_json: bool) -> None:
    """List the namespaces that you can read, with your role in each."""
    with open_accounts(registry) as accounts:
        namespaces = accounts.namespaces()
    if as_json:
        output.print_json({"namespaces": [each.model_dump() for each in namespaces]})
    elif namespaces:
        rows = ([each.id, *_rules(each), each.role or "-"] for each in namespaces)
        output.print_table(["NAME", "ACCESS", "REVIEW", "EVAL", "YOUR ROLE"], rows)
    else:
        output.note("None that you can read. An admin makes one: skillkit namespace create NAME")


@namespace.command()
@click.argument("name")
@client_options
def show(name: str, registry: str | None, as_json: bool) -> None:
    """Show a namespace's rules and, if you have a role in it, its members."""
    with open_accounts(registry) as accounts:
        found = accounts.namespace(name)
        members = accounts.members(name) if found.role else None
    if as_json:
        listed = None if members is None else [member.model_dump() for member in members]
        output.print_json({"namespace": found.model_dump(), "members": listed})
        return
    _show(found, as_json=False)
    if members:
        output.print_table(["MEMBER", "ROLE"], ([member.id, member.role] for member in members))
    elif members is not None:
        output.note(f"No members yet. Add one with: skillkit namespace grant {name} USER ROLE")


@namespace.command()
@click.argument("name")
@click.argument("user")
@click.argument("role", type=ROLES)
@client_options
def grant(name: str, user: str, role: wire.Role, registry: str | None, as_json: bool) -> None:
    """Give USER a role in the namespace NAME, in place of any that they have."""
    with open_accounts(registry) as accounts:
        member = accounts.set_member(name, user, role)
    if as_json:
        output.print_json({"namespace": name, "member": member.model_dump()})
    else:
        output.result(f"{user} has the role {role} in {name}.")


@namespace.command()
@click.argument("name")
@click.argument("user")
@client_options
def revoke(name: str, user: str, registry: str | None, as_json: bool) -> None:
    """Take USER's role in the namespace NAME away."""
    with open_accounts(registry) as accounts:
        member = accounts.remove_member(name, user)
    if as_json:
        output.print_json({"namespace": name, "removed": member.model_dump()})
    else:
        output.result(f"{user} is no longer a member of {name}.")


def _show(found: wire.Namespace, as_json: bool) -> None:
    if as_json:
        output.print_json({"namespace": found.model_dump()})
    else:
        access, review, _ = _rules(found)
        output.result(f"{found.id} is {access}, and review is {review}.")
        if found.require_eval:
            output.result("A version needs an eval result to become the default.")


def _rules(found: wire.Namespace) -> tuple[str, str, str]:
    return (
        "public" if found.public else "private",
        "required" if found.require_review else "off",
        "required" if found.require_eval else "off",
    )
