"""`skillkit login`."""

import os
import sys

import click

from skillkit import config
from skillkit.cli import output
from skillkit.cli.registry.options import client_options
from skillkit.client.registry import RegistryClient
from skillkit.config.settings import ENVIRONMENT, save_login
from skillkit.errors import AuthenticationError


@click.command()
@click.argument("url", required=False)
@click.option("--token", help="The token. Other users can see arguments, so prefer a pipe.")
@client_options
def login(url: str | None, token: str | None, registry: str | None, as_json: bool) -> None:
    """Check a token, save it, and make the registry at URL the default.

    The token is asked for at a terminal, and otherwise read from standard input.
    """
    if url and registry and config.registry_url(url) != config.registry_url(registry):
        raise click.UsageError("URL and --registry name different registries.")
    url = config.load_settings(registry=url or registry).registry
    token = (_ask_for_token(url) if token is None else token).strip()
    if not token:
        raise click.UsageError("No token given. Pipe it in, or pass --token.")
    with RegistryClient(url, token=token) as client:
        try:
            identity = client.identity()
        except AuthenticationError as error:
            hint = "Nothing was saved. Check the token, or ask the registry's admin for a new one."
            raise AuthenticationError(error.message, hint=hint) from error
    save_login(url, token)

    saved = {"registry": url, "token": token}
    for setting, value in saved.items():
        variable = ENVIRONMENT[setting]
        if os.getenv(variable) and getattr(config.load_settings(), setting) != value:
            output.warn(f"{variable} is set, and overrides the {setting} just saved")
    if as_json:
        output.print_json({"registry": url, **identity.model_dump()})
    else:
        output.result(f"Logged in to {url} as {identity.user}.")


def _ask_for_token(url: str) -> str:
    if sys.stdin.isatty():
        return str(click.prompt(f"Token for {url}", hide_input=True, err=True))
    return sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
