"""`skillkit login`, `logout` and `whoami`."""

import os
import re
import sys
from contextlib import suppress

import click

from skillkit import config, wire
from skillkit.cli import output
from skillkit.cli.browser import has_browser, open_browser
from skillkit.cli.registry.options import client_options
from skillkit.cli.registry.wording import format_time
from skillkit.client.logins import Login, current_login, revoke_login
from skillkit.client.registry import RegistryClient, connect
from skillkit.client.replies import NoSignOnError
from skillkit.config.credentials import read_credentials
from skillkit.config.settings import ENVIRONMENT, forget_login, save_login
from skillkit.errors import AuthenticationError, RegistryError, SkillkitError
from skillkit.wire.logins import CurrentLogin


@click.command()
@click.argument("url", required=False)
@click.option("--token", help="The token. Other users can see arguments, so prefer a pipe.")
@click.option("--with-token", is_flag=True, help="Ask for a token, even with single sign-on.")
@click.option(
    "--browser/--no-browser",
    default=None,
    help="Sign in with this machine's browser, or by a code on any other.  "
    "[default: the browser, if there is one]",
)
@client_options
def login(
    url: str | None,
    token: str | None,
    with_token: bool,
    browser: bool | None,
    registry: str | None,
    as_json: bool,
) -> None:
    """Log in to the registry at URL, and make it the default.

    A token on standard input is checked and saved. Otherwise you sign in through the registry's
    single sign-on or, if it has none, are asked for a token.

    \b
      skillkit login https://skills.example.com
    """
    url = _chosen_registry(url, registry)
    if browser is not None:
        if token is not None or with_token:
            raise click.UsageError("Give a token or sign in with a browser, not both.")
        token = _sign_in(url, browser=browser)
    elif token is None:
        token = _get_token(url, may_sign_in=not with_token)
    if not (token := token.strip()):
        raise click.UsageError("No token given. Pipe it in, or pass --token.")
    with RegistryClient(url, token=token) as client:
        identity = _check_token(client)
        _warn_if_unrenewable(current_login(client))
    earlier = read_credentials().tokens.get(url)
    save_login(url, token)
    if earlier and earlier != token:
        with suppress(SkillkitError):  # It is most often replaced because it no longer works.
            revoke_login(url, earlier)

    saved = {"registry": url, "token": token}
    for setting, value in saved.items():
        variable = ENVIRONMENT[setting]
        if os.getenv(variable) and getattr(config.load_settings(), setting) != value:
            output.warn(f"{variable} is set, and overrides the {setting} just saved")
    if as_json:
        output.print_json({"registry": url, **identity.model_dump()})
    else:
        output.result(f"Logged in to {url} as {identity.user}.")


@click.command()
@click.argument("url", required=False)
@client_options
def logout(url: str | None, registry: str | None, as_json: bool) -> None:
    """Forget the saved token for the registry at URL, and revoke it if signing in made it."""
    url = _chosen_registry(url, registry)
    forgotten = forget_login(url)
    revoked = [_revoke(url, token) for token in forgotten]
    if config.load_settings(registry=url).token:
        output.warn(f"{ENVIRONMENT['token']} is set, and is still used")
    if as_json:
        output.print_json({"registry": url, "forgotten": bool(forgotten), "revoked": any(revoked)})
    else:
        output.result(f"Logged out of {url}." if forgotten else f"No token is saved for {url}.")


@click.command()
@client_options
def whoami(registry: str | None, as_json: bool) -> None:
    """Show who the registry takes you for, with your groups, roles and token."""
    with connect(registry) as client:
        identity, current = client.identity(), current_login(client)
    _warn_if_unrenewable(current)
    if as_json:
        details = current.model_dump() if current else {"token": None, "groups": []}
        own = identity.model_dump(exclude={"features", "token_kind"})
        output.print_json({"registry": client.url, **own, "ends_at": None, **details})
        return
    roles = [f"{role} in {namespace}" for namespace, role in sorted(identity.roles.items())]
    facts = {
        "Registry": client.url,
        "User": identity.user,
        "Groups": ", ".join(current.groups if current else []) or "none",
        "Roles": "admin of the whole registry" if identity.admin else ", ".join(roles) or "none",
    }
    if current:
        facts["Token"] = _describe(current.token)
    for label, fact in facts.items():
        output.result(f"{label:<10}{output.one_line(fact)}")


def _check_token(client: RegistryClient) -> wire.Identity:
    try:
        return client.identity()
    except AuthenticationError as error:
        hint = "Nothing was saved. Check the token, or ask the registry's admin for a new one."
        raise AuthenticationError(error.message, hint=hint) from error
    except RegistryError as error:
        if page := re.fullmatch(r"(.+://.+?)/ui(/.*)?", client.url):  # Copied from a browser.
            error.hint = f"That is one of its pages. Run: skillkit login {page[1]}"
        raise


def _warn_if_unrenewable(current: CurrentLogin | None) -> None:
    if current and current.ends_at:
        output.warn(
            f"you must sign in again by {format_time(current.ends_at)} UTC, because the provider "
            "gave no refresh token\n  Ask the registry's operator to allow refresh tokens there."
        )


def _chosen_registry(url: str | None, registry: str | None) -> str:
    if url and registry and config.registry_url(url) != config.registry_url(registry):
        raise click.UsageError("URL and --registry name different registries.")
    return config.load_settings(registry=url or registry).registry


def _get_token(url: str, *, may_sign_in: bool) -> str:
    at_terminal = sys.stdin.isatty()
    if not at_terminal and (piped := sys.stdin.buffer.read()):
        return piped.decode("utf-8-sig", errors="replace")
    # In CI, an empty pipe is a secret that was not set, and nobody is there to sign in.
    if may_sign_in and (at_terminal or not os.getenv("CI")):
        with suppress(NoSignOnError):
            return _sign_in(url, browser=has_browser())
    return str(click.prompt(f"Token for {url}", hide_input=True, err=True)) if at_terminal else ""


def _sign_in(url: str, *, browser: bool) -> str:
    with Login(url, loopback=browser) as started:
        address, code = started.pending.verification_uri_complete, started.pending.user_code
        if browser:
            output.note(f"Sign in with your browser, which should open:\n\n  {address}\n")
            output.note("If it is on another machine, run this again with --no-browser.")
            open_browser(address)
        else:
            output.note(f"Sign in with a browser on any machine:\n\n  {address}\n")
        output.note(f"Waiting for you to approve the code {code} there.")
        return started.wait().secret


def _revoke(url: str, token: str) -> bool:
    advice = f"You can revoke it at {url}/ui/tokens"
    try:
        outcome = revoke_login(url, token).outcome
    except SkillkitError as error:
        output.warn(f"the token is forgotten, but not revoked: {error.message}\n  {advice}")
        return False
    if outcome == "kept":
        output.note(f"The token was not made by signing in, so it stays valid. {advice}")
    return outcome == "revoked"


def _describe(token: wire.Token) -> str:
    limits = [f"{token.name} ({token.id})"]
    if token.role != "admin" or token.namespace:
        limits.append(f"at most {token.role} in {token.namespace or 'any namespace'}")
    if token.expires_at is None:
        return ", ".join([*limits, "never expires"])
    renewal = " unless it is used" if token.kind == "login" else ""
    return ", ".join([*limits, f"expires {format_time(token.expires_at)} UTC{renewal}"])
