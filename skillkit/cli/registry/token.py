"""`skillkit token`."""

import re
import time

import click

from skillkit import wire
from skillkit.cli import output
from skillkit.cli.registry.options import ROLES, client_options
from skillkit.cli.registry.wording import format_time
from skillkit.client.accounts import open_accounts

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}


def _seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([0-9]{1,9}) ?([smhdwy])", text.strip())):
        raise click.BadParameter("give a number and a unit: 30m (minutes), 12h, 90d, 2w or 1y.")
    return int(match[1]) * _UNITS[match[2]]


@click.group()
def token() -> None:
    """Create, list or revoke tokens."""


@token.command()
@click.argument("name")
@click.option(
    "--role", type=ROLES, default="reader", show_default=True, help="The most that it can do."
)
@click.option("--namespace", metavar="NAME", help="Limit it to one namespace.")
@click.option(
    "--expires", metavar="TIME", callback=_seconds, help="Such as 12h or 1y.  [default: 90d]"
)
@click.option("--user", metavar="NAME", help="Make it for another user, as a registry admin.")
@client_options
def create(
    *,
    name: str,
    role: wire.Role,
    namespace: str | None,
    expires: int | None,
    user: str | None,
    registry: str | None,
    as_json: bool,
) -> None:
    """Make a token, and print its secret this once.

    NAME says where it will be used, such as laptop or ci.
    """
    with open_accounts(registry) as accounts:
        made = accounts.create_token(
            name, role=role, namespace=namespace, expires_in=expires, user=user
        )
    if expires and made.expires_at and made.expires_at < made.created_at + expires - 1:
        output.warn("it expires sooner than asked: a token cannot outlast the one that made it")
    if as_json:
        output.print_json({"token": made.model_dump()})
    else:
        show_secret(made, accounts.url)


@token.command("list")
@click.option("--user", metavar="NAME", help="List another user's, as a registry admin.")
@click.option("--all", "everything", is_flag=True, help="Include expired and revoked tokens.")
@client_options
def list_tokens(user: str | None, everything: bool, registry: str | None, as_json: bool) -> None:
    """List your tokens, newest first."""
    with open_accounts(registry) as accounts:
        tokens = [each for each in accounts.tokens(user) if everything or _state(each) == "active"]
    if as_json:
        output.print_json({"tokens": [each.model_dump() for each in tokens]})
    elif tokens:
        headings = ["ID", "NAME", "ROLE", "NAMESPACE", "EXPIRES (UTC)", "STATE"]
        output.print_table(headings, map(_row, tokens))
    else:
        output.note("No tokens. Make one with: skillkit token create NAME")


@token.command()
@click.argument("token_id", metavar="ID")
@client_options
def revoke(token_id: str, registry: str | None, as_json: bool) -> None:
    """End a token at once, with the browser sessions that use it.

    `skillkit token list` shows each token's ID.
    """
    with open_accounts(registry) as accounts:
        revoked = accounts.revoke_token(token_id)
    if as_json:
        output.print_json({"token": revoked.model_dump()})
    else:
        output.result(f"Revoked {revoked.id} ({revoked.name}) of {revoked.user}.")


def show_secret(made: wire.NewToken, url: str) -> None:
    """Print a new token. Only the secret goes to stdout, so that `$(...)` captures it."""
    output.note(f"Made {made.id} for {made.user}, until {_expiry(made)} UTC. It is shown only now:")
    output.result(made.secret)
    output.note(f"Set it as SKILLKIT_TOKEN, or paste it into: skillkit login {url}")


def _row(each: wire.Token) -> list[str]:
    return [each.id, each.name, each.role, each.namespace or "(all)", _expiry(each), _state(each)]


def _expiry(each: wire.Token) -> str:
    return "never" if each.expires_at is None else format_time(each.expires_at)


def _state(each: wire.Token) -> str:
    if each.revoked_at:
        return "revoked"
    return "expired" if each.expires_at and each.expires_at <= time.time() else "active"
