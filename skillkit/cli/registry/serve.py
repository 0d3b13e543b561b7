"""`skillkit serve`."""

import ipaddress
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from skillkit import config
from skillkit.cli import output
from skillkit.cli.help import SectionedCommand, section
from skillkit.cli.options import host_option
from skillkit.cli.registry.options import storage_options
from skillkit.cli.registry.sign_on import sign_on_options, take_sign_on
from skillkit.config.credentials import read_credentials
from skillkit.config.paths import config_file, credentials_file
from skillkit.config.settings import DEFAULT_PORT, save_login
from skillkit.config.table import read_table
from skillkit.errors import ConfigError
from skillkit.server.database import Database
from skillkit.server.listener import listen
from skillkit_registry import app, auth, subpath
from skillkit_registry.access import OPERATOR
from skillkit_registry.embeddings.model import KEY_VARIABLE, EmbeddingSettings
from skillkit_registry.registry import DEFAULTS, Settings, open_registry
from skillkit_registry.store import accounts


class _Setting(click.Option):
    """An option that a container can give as a variable: `--log-level` is SKILLKIT_LOG_LEVEL."""

    def __init__(self, *names: Any, **attributes: Any) -> None:
        super().__init__(*names, **attributes)
        self.show_default = self.show_envvar = True
        self.envvar = f"SKILLKIT_{self.name}".upper()


def _networks(_context: click.Context, _option: click.Parameter, listed: str) -> tuple[str, ...]:
    try:
        return tuple(
            str(ipaddress.ip_network(each, strict=False))
            for each in listed.replace(",", " ").split()
        )
    except ValueError as error:
        raise click.BadParameter(f"{error}. Write it like 10.0.0.0/8,192.0.2.7") from error


@click.command(cls=SectionedCommand)
@storage_options
@host_option
@click.option(
    "--port",  # No variable: Kubernetes sets SKILLKIT_PORT to a URL for a service of our name.
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    show_default=True,
    metavar="PORT",
    help="The port to listen on; 0 picks a free one.",
)
@click.option(
    "--public-url",
    cls=_Setting,
    metavar="URL",
    help="Where browsers reach the registry through a proxy, with any sub-path. Single sign-on "
    "needs it.",
)
@section(
    "Server",
    click.option(
        "--log-level",
        cls=_Setting,
        type=click.Choice(["info", "warning", "error"], case_sensitive=False),
        default=DEFAULTS.log_level,
        help="`info` logs every request.",
    ),
    click.option(
        "--login/--no-login",
        cls=_Setting,
        default=True,
        help="Save the administrator's token on this machine.",
    ),
    click.option(
        "--trusted-proxies",
        cls=_Setting,
        default=",".join(DEFAULTS.trusted_proxies),
        callback=_networks,
        metavar="NETWORKS",
        help="Whose X-Forwarded-For, -Proto and -Prefix to believe.",
    ),
)
@section(
    "Limits",
    click.option(
        "--failed-logins-per-minute",
        cls=_Setting,
        type=click.IntRange(1),
        default=DEFAULTS.failed_logins_per_minute,
        metavar="N",
        help="The most failed logins from one client address.",
    ),
    click.option(
        "--uploads-per-minute",
        cls=_Setting,
        type=click.IntRange(1),
        default=DEFAULTS.uploads_per_minute,
        metavar="N",
        help="The most uploads by one user.",
    ),
    click.option(
        "--usage-retention-days",
        cls=_Setting,
        type=click.IntRange(1, 36_500),
        default=DEFAULTS.usage_retention_days,
        metavar="N",
        help="How long to remember who fetched or used a version.",
    ),
)
@section(
    "Search",
    click.option(
        "--embeddings",
        cls=_Setting,
        metavar="MODEL",
        help="Also search by meaning, with an ONNX model from a folder or the Hugging Face Hub, "
        "such as Xenova/all-MiniLM-L6-v2.",
    ),
    click.option(
        "--embeddings-url",
        cls=_Setting,
        metavar="URL",
        help=f"An OpenAI-compatible API that runs that model instead. "
        f"Its key goes in {KEY_VARIABLE}.",
    ),
)
@section("Sign-in", sign_on_options)
def serve(
    data: Path,
    database: str | None,
    blobs: str | None,
    host: str,
    port: int,
    login: bool,
    public_url: str | None,
    embeddings: str | None,
    embeddings_url: str | None,
    **settings: Any,
) -> None:
    """Run a registry, and log you in to it as its administrator.

    Set SKILLKIT_ADMIN_TOKEN to choose the token yourself.

    \b
      skillkit serve --data ./registry-data
    """
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host or "0.0.0.0", port))
        address, port = listener.getsockname()[:2]
        url = _local_url(address, port)
        sign_on = take_sign_on(settings, (public_url or url).rstrip("/"))
        chosen = Settings(
            **settings,
            sign_on=sign_on,
            embeddings=_embedding_settings(embeddings, embeddings_url),
            sub_path=subpath.of_public_url(public_url) if public_url else "",
        )
        registry = stack.enter_context(
            open_registry(data, database=database, blobs=blobs, settings=chosen)
        )
        places = f"{registry.database.location} and {registry.blobs.location}"
        output.note(f"The registry's data is in {places if database or blobs else data}")
        try:
            output.warn_all(registry.blobs.check_writes())
        except OSError as error:  # Downloads can go on meanwhile.
            output.warn(f"{registry.blobs.location} takes no writes, so uploads will fail: {error}")
        if database and not blobs:
            output.warn("archives stay on this machine's disk; replicas also need --blobs")
        if token := os.environ.get("SKILLKIT_ADMIN_TOKEN", "").strip():
            auth.set_admin_token(registry.database, token)
        if login:
            log_in(registry.database, url, token)
        else:
            _require_a_user(registry.database)
        if public_url:
            output.note(f"Browsers reach the registry at {public_url}")
        if sign_on:
            output.note(f"{sign_on.issuer} must allow the redirect URI {sign_on.redirect_uri}")
        if not ipaddress.ip_address(address).is_loopback:
            output.warn(f"listening on {address} in plain HTTP; put a TLS proxy in front of it")
        app.serve(
            registry, listener, on_ready=lambda: output.result(f"Serving the registry at {url}")
        )


def _embedding_settings(model: str | None, url: str | None) -> EmbeddingSettings | None:
    if url and not model:
        raise ConfigError(
            "--embeddings-url also needs the name of a model",
            hint="Add --embeddings MODEL, with the name that the endpoint knows it by.",
        )
    return EmbeddingSettings(model, url, os.getenv(KEY_VARIABLE, "").strip()) if model else None


def _local_url(address: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _require_a_user(database: Database) -> None:
    with database.read() as connection:
        if not accounts.list_users(connection, OPERATOR):
            raise ConfigError(
                "this registry has no users yet, so nobody could log in",
                hint="Set SKILLKIT_ADMIN_TOKEN to a long random token: openssl rand -hex 32",
            )


def log_in(database: Database, url: str, chosen: str) -> None:
    """Save an administrator's token. Whoever can open the data is in control of it already."""
    saved = read_credentials().tokens
    ours = {known: token for known, token in saved.items() if _is_admin_token(database, token)}
    if chosen and _is_admin_token(database, chosen):
        token, source = chosen, "the token in SKILLKIT_ADMIN_TOKEN"
    elif ours:
        token, source = ours.get(url) or next(iter(ours.values())), "your saved token"
    else:
        token, source = auth.issue_admin_token(database), "a new token"

    settings = read_table(config_file(), config.Settings)
    unchosen = not settings.model_fields_set & {"registry", "token"}
    # The same token at another host's address may be a proxy in front of this server.
    moved = (
        settings.registry in ours and urlsplit(settings.registry).hostname == urlsplit(url).hostname
    )
    save_login(url, token, make_default=unchosen or moved or settings.registry == url)

    output.note(f"Logged in as {accounts.ADMIN} with {source}; see {credentials_file()}")
    if (default := config.load_settings().registry) != url:
        output.note(f"Your default registry stays {default}")
        output.note(f"  To use this one: export SKILLKIT_REGISTRY={url}")


def _is_admin_token(database: Database, token: str) -> bool:
    caller = auth.find_caller(database, token)
    return caller is not None and caller.name == accounts.ADMIN and caller.is_admin
