"""Who holds a token, and how the administrator gets one."""

import re
import secrets

from sqlalchemy import Connection

from skillkit.errors import ConfigError
from skillkit_registry.store import accounts
from skillkit_registry.store.accounts import User
from skillkit_registry.store.database import Database

ADMIN = "admin"


def identify(database: Database, token: str) -> User | None:
    with database.read() as connection:
        return accounts.token_owner(connection, token)


def issue_admin_token(database: Database) -> str:
    token = f"skk_{secrets.token_urlsafe(32)}"
    with database.write() as connection:
        accounts.add_token(connection, _admin(connection), token, name="local login")
    return token


def set_admin_token(database: Database, token: str) -> None:
    """Accept a token that the operator chose, in place of the one that they chose before."""
    if not re.fullmatch(r"[!-~]+", token):
        raise ConfigError(
            "SKILLKIT_ADMIN_TOKEN has characters that cannot be sent in an HTTP header",
            hint="Use ASCII without spaces, such as the output of: openssl rand -hex 32",
        )
    with database.write() as connection:
        admin = _admin(connection)
        accounts.remove_tokens(connection, admin, name="SKILLKIT_ADMIN_TOKEN")
        if accounts.token_owner(connection, token) is None:
            accounts.add_token(connection, admin, token, name="SKILLKIT_ADMIN_TOKEN")


def _admin(connection: Connection) -> User:
    return accounts.find_user(connection, ADMIN) or accounts.add_user(connection, ADMIN, admin=True)
