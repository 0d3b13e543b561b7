"""Users and their tokens. Only a token's hash is stored."""

import hashlib
import time
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from skillkit_registry.store.schema import tokens, users


@dataclass(frozen=True)
class User:
    pk: int
    name: str
    admin: bool


_USERS = select(users.c.pk, users.c.name, users.c.admin)


def find_user(connection: Connection, name: str) -> User | None:
    row = connection.execute(_USERS.where(users.c.name == name)).first()
    return User(*row) if row else None


def add_user(connection: Connection, name: str, *, admin: bool) -> User:
    added = insert(users).values(name=name, admin=admin, created_at=int(time.time()))
    return User(connection.execute(added.returning(users.c.pk)).scalar_one(), name, admin)


def token_owner(connection: Connection, token: str) -> User | None:
    row = connection.execute(_USERS.join(tokens).where(tokens.c.sha256 == _hash(token))).first()
    return User(*row) if row else None


def add_token(connection: Connection, user: User, token: str, *, name: str) -> None:
    connection.execute(
        insert(tokens).values(
            user_pk=user.pk, name=name, sha256=_hash(token), created_at=int(time.time())
        )
    )


def remove_tokens(connection: Connection, user: User, *, name: str) -> None:
    connection.execute(delete(tokens).where(tokens.c.user_pk == user.pk, tokens.c.name == name))


def _hash(token: str) -> str:
    # Tokens are random, not remembered, so a slow password hash would buy nothing.
    return hashlib.sha256(token.encode()).hexdigest()
