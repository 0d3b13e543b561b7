"""Whom a token stands for. Nothing is cached, so a change holds on every replica at once."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Select, bindparam, or_, select

from skillkit import wire
from skillkit_registry.access import Caller, TokenScope, User
from skillkit_registry.store import accounts
from skillkit_registry.store.schema import members, tokens, users

HOLDERS = (
    select(*users.c[User._fields], *tokens.c[TokenScope._fields])
    .join_from(tokens, users)
    .where(
        ~users.c.disabled,
        tokens.c.revoked_at.is_(None),
        or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > bindparam("now")),
    )
)
"""The tokens that work at the time `now`, with their users."""

_MEMBERSHIPS = HOLDERS.add_columns(members.c.namespace, members.c.role).outerjoin(
    members, members.c.user_pk == users.c.pk
)
_BY_HASH = _MEMBERSHIPS.where(tokens.c.sha256 == bindparam("key"))
_BY_PK = _MEMBERSHIPS.where(tokens.c.pk == bindparam("key"))


def by_secret(connection: Connection, secret: str) -> Caller | None:
    return _find(connection, _BY_HASH, accounts.hash_secret(secret))


def by_token_pk(connection: Connection, token_pk: int) -> Caller | None:
    return _find(connection, _BY_PK, token_pk)


def as_caller(holder: Sequence[Any], memberships: Mapping[str, wire.Role]) -> Caller:
    """From a row of `HOLDERS`."""
    pk, name, admin, *scope = holder
    user = User(pk, name, bool(admin))
    return Caller(user=user, memberships=memberships, token=TokenScope(*scope))


def _find(connection: Connection, query: Select[*tuple[Any, ...]], key: object) -> Caller | None:
    rows = connection.execute(query, {"key": key, "now": int(time.time())}).all()
    memberships = {namespace: role for *_, namespace, role in rows if namespace}
    return as_caller(rows[0][:-2], memberships) if rows else None
