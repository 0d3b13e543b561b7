"""`skillkit serve`: run a registry, and log the local user in to it."""

import ipaddress
import os
from pathlib import Path
from urllib.parse import urlsplit

import click

from skillkit import config
from skillkit.cli import output
from skillkit_registry import auth, server
from skillkit_registry.registry import open_registry
from skillkit_registry.store.database import Database


@click.command()
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where to keep the skills.  [default: `registry` in skillkit's data folder]",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=config.DEFAULT_PORT,
    show_default=True,
    help="0 picks a free port.",
)
def serve(data: Path | None, host: str, port: int) -> None:
    """Run a registry, and log you in to it as its administrator.

    Set SKILLKIT_ADMIN_TOKEN to choose the token yourself.
    """
    folder = config.user_path(data) if data else config.data_dir() / "registry"
    with server.listen(host, port) as listener, open_registry(folder) as registry:
        address, port = listener.getsockname()[:2]
        url = _local_url(address, port)
        output.note(f"The registry's data is in {folder}")
        _log_in(registry.database, url)
        if not ipaddress.ip_address(address).is_loopback:
            output.warn(f"listening on {address} in plain HTTP; put a TLS proxy in front of it")
        server.run(
            registry, listener, on_ready=lambda: output.result(f"Serving the registry at {url}")
        )


def _local_url(address: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _log_in(database: Database, url: str) -> None:
    """Whoever can open the data is its administrator already, so no start locks them out."""
    saved = config.read_table(config.credentials_file(), config.Credentials).tokens
    ours = {
        known: token
        for known, token in saved.items()
        if (user := auth.identify(database, token)) and user.name == auth.ADMIN
    }
    if token := os.environ.get("SKILLKIT_ADMIN_TOKEN", "").strip():
        auth.set_admin_token(database, token)
        source = "the token in SKILLKIT_ADMIN_TOKEN"
    elif ours:
        token, source = ours.get(url) or next(iter(ours.values())), "your saved token"
    else:
        token, source = auth.issue_admin_token(database), "a new token"

    settings = config.read_table(config.config_file(), config.Settings)
    unchosen = not settings.model_fields_set & {"registry", "token"}
    # The same token at another host's address may be a proxy in front of this server.
    moved = (
        settings.registry in ours and urlsplit(settings.registry).hostname == urlsplit(url).hostname
    )
    config.save_login(url, token, make_default=unchosen or moved or settings.registry == url)

    output.note(f"Logged in as {auth.ADMIN} with {source}; see {config.credentials_file()}")
    if (default := config.load_settings().registry) != url:
        output.note(f"Your default registry stays {default}")
        output.note(f"  To use this one: export SKILLKIT_REGISTRY={url}")
