"""Logs whoever starts a registry in to it, as its administrator."""

from urllib.parse import urlsplit

from skillkit import config
from skillkit.cli import output
from skillkit_registry import auth
from skillkit_registry.store.database import Database


def log_in(database: Database, url: str, chosen: str) -> None:
    """Whoever can open the data is its administrator already, so no start locks them out."""
    saved = config.read_credentials().tokens
    ours = {known: token for known, token in saved.items() if _administers(database, token)}
    if chosen and _administers(database, chosen):
        token, source = chosen, "the token in SKILLKIT_ADMIN_TOKEN"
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


def _administers(database: Database, token: str) -> bool:
    caller = auth.holder(database, token)
    return caller is not None and caller.name == auth.ADMIN and caller.is_admin
