"""`skillkit namespace`."""

from typing import Any

import click

from skillkit import wire
from skillkit.cli import output
from skillkit.cli.options import combined, number, repeated
from skillkit.cli.rates import rate
from skillkit.cli.registry.options import ROLES, client_options
from skillkit.client.accounts import open_accounts
from skillkit.text import count
from skillkit.wire.gate import MAX_MIN_TRIALS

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
    click.option(
        "--report-use/--no-report-use",
        default=None,
        help="Whether agents tell the registry when they use one of its skills.",
    ),
    number(
        "--eval-min-trials N",
        "The trials, over all cases, that a new default's eval needs.",
        least=0,
        most=MAX_MIN_TRIALS,
    ),
    click.option(
        "--eval-min-pass", type=rate, metavar="RATE", help="The pass rate it needs, such as 80%."
    ),
    click.option(
        "--eval-no-regression/--eval-allow-regression",
        default=None,
        help="Whether it must be run against the default, and not be worse.",
    ),
    repeated("--eval-agent NAME", "eval_agents", "An agent that it must be run in, or `any`."),
    repeated("--eval-model NAME", "eval_models", "A model that it must be run on, or `any`."),
)


@click.group()
def namespace() -> None:
    """Create namespaces, and set their members and rules."""


def _roles_by_member(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, wire.Role]:
    roles: dict[str, wire.Role] = {}
    for each in given:
        member, _, typed = each.rpartition("=")  # A directory's group may hold `=` itself.
        if not member:
            raise click.BadParameter(f"{each!r} has no role. Write it like group:data=publisher")
        role = ROLES.convert(typed, option, context)
        if roles.setdefault(member, role) != role:
            raise click.BadParameter(f"{member!r} is given two roles. Keep the higher one.")
    return roles


@namespace.command()
@click.argument("name")
@_rule_options
@click.option(
    "--grant",
    "members",
    multiple=True,
    callback=_roles_by_member,
    metavar="MEMBER=ROLE",
    help="Give a role to a user, to group:NAME or to everyone. Repeatable.",
)
@client_options
def create(
    name: str,
    members: dict[str, wire.Role],
    registry: str | None,
    as_json: bool,
    **rules: Any,
) -> None:
    """Create a namespace, by default private and without review."""
    with open_accounts(registry) as accounts:
        _show(accounts.create_namespace(name, members=members, **_given(rules)), as_json)
        if members and not as_json:
            _show_members(accounts.members(name))


@namespace.command("set")
@click.argument("name")
@_rule_options
@click.option("--no-eval-gate", is_flag=True, help="Clear the --eval-* settings not given here.")
@client_options
def set_rules(
    name: str, no_eval_gate: bool, registry: str | None, as_json: bool, **rules: Any
) -> None:
    """Make a namespace public or private, or require review or evals."""
    rules = (wire.EvalGate().model_dump() if no_eval_gate else {}) | _given(rules)
    if not rules:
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
        _show_members(members)
    elif members is not None:
        output.note(f"No members yet. Add one with: skillkit namespace grant {name} MEMBER ROLE")


@namespace.command()
@click.argument("name")
@click.argument("user", metavar="MEMBER")
@click.argument("role", type=ROLES)
@client_options
def grant(name: str, user: str, role: wire.Role, registry: str | None, as_json: bool) -> None:
    """Give MEMBER a role in the namespace NAME, in place of any that they have.

    MEMBER is a user's name, group:NAME for a group of the sign-on provider, or everyone for all
    who are signed in. Somebody with several roles has the highest.
    """
    with open_accounts(registry) as accounts:
        member = accounts.set_member(name, user, role)
    if as_json:
        output.print_json({"namespace": name, "member": member.model_dump()})
    else:
        output.result(f"{member} has the role {role} in {name}.")
        if member.users == 0:
            output.note("Nobody has signed in with this group yet. Its name must match exactly.")


@namespace.command()
@click.argument("name")
@click.argument("user", metavar="MEMBER")
@client_options
def revoke(name: str, user: str, registry: str | None, as_json: bool) -> None:
    """Take MEMBER's role in the namespace NAME away."""
    with open_accounts(registry) as accounts:
        member = accounts.remove_member(name, user)
    if as_json:
        output.print_json({"namespace": name, "removed": member.model_dump()})
    else:
        output.result(f"{member} is no longer a member of {name}.")


def _given(rules: dict[str, Any]) -> dict[str, Any]:
    """Return the rules that have a flag, where `any` empties a list of agents or models."""
    given = {name: value for name, value in rules.items() if value not in (None, ())}
    for name in given.keys() & {"eval_agents", "eval_models"}:
        if "any" in given[name] and len(given[name]) > 1:
            raise click.UsageError("Give `any` or names, not both.")
        given[name] = [each for each in given[name] if each != "any"]
    return given


def _show(found: wire.Namespace, as_json: bool) -> None:
    if as_json:
        output.print_json({"namespace": found.model_dump()})
    else:
        access, review, _ = _rules(found)
        output.result(f"{found.id} is {access}, and review is {review}.")
        if found.needs_eval:
            conditions = f": {found.gate_summary}" if found.gate_summary else ""
            output.result(f"A version needs an eval result to become the default{conditions}.")
        if found.report_use:
            output.result("Agents report when they use its skills. To opt out, set DO_NOT_TRACK=1.")


def _show_members(members: list[wire.Member]) -> None:
    rows = ([str(member), member.role, _remark(member)] for member in members)
    output.print_table(["MEMBER", "ROLE", ""], rows)


def _remark(member: wire.Member) -> str:
    if member.users is not None:
        return f"{count(member.users, 'user')} so far"
    return "disabled" if member.disabled else ""


def _rules(found: wire.Namespace) -> tuple[str, str, str]:
    return (
        "public" if found.public else "private",
        "required" if found.require_review else "off",
        "gated" if found.gate_summary else "required" if found.require_eval else "off",
    )
