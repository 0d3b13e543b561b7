"""Looks up a token's user. Nothing is cached, so a change holds on every replica at once."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Select, bindparam, or_, select

from skillkit import wire
from skillkit_registry.access import Caller, TokenScope, User
from skillkit_registry.store import accounts
from skillkit_registry.store.schema import members, sessions, tokens, users

VALID_TOKENS = (
    select(*users.c[User._fields], *tokens.c[TokenScope._fields])
    .join_from(tokens, users)
    .where(
        ~users.c.disabled,
        tokens.c.revoked_at.is_(None),
        or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > bindparam("now")),
    )
)
"""Selects the tokens that are valid at the time `now`, with their users."""

_MEMBERSHIPS = VALID_TOKENS.add_columns(members.c.namespace, members.c.role).outerjoin(
    members, members.c.user_pk == users.c.pk
)
_BY_HASH = _MEMBERSHIPS.where(tokens.c.sha256 == bindparam("key"))
_BY_COOKIE = _MEMBERSHIPS.join(sessions, sessions.c.token_pk == tokens.c.pk).where(
    sessions.c.sha256 == bindparam("key"), sessions.c.expires_at > bindparam("now")
)


def by_secret(connection: Connection, secret: str) -> Caller | None:
    return _find(connection, _BY_HASH, secret)


def by_cookie(connection: Connection, cookie: str) -> Caller | None:
    return _find(connection, _BY_COOKIE, cookie)


def as_caller(holder: Sequence[Any], memberships: Mapping[str, wire.Role]) -> Caller:
    """Build a caller from a row of `VALID_TOKENS`."""
    pk, name, admin, *scope = holder
    user = User(pk, name, bool(admin))
    return Caller(user=user, memberships=memberships, token=TokenScope(*scope))


def _find(connection: Connection, query: Select[*tuple[Any, ...]], secret: str) -> Caller | None:
    key = accounts.hash_secret(secret)
    rows = connection.execute(query, {"key": key, "now": int(time.time())}).all()
    memberships = {namespace: role for *_, namespace, role in rows if namespace}
    return as_caller(rows[0][:-2], memberships) if rows else None
