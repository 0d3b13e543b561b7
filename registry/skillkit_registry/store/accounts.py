"""Users and their tokens. Only a token's hash is stored."""

import json
import re
import secrets
import time
from collections.abc import Mapping
from itertools import islice
from typing import TypeVar

from sqlalchemy import Connection, false, func, insert, or_, select, update

from skillkit import wire
from skillkit.bundle.names import is_valid_name
from skillkit.errors import ConflictError, ForbiddenError, NotFoundError, RegistryError
from skillkit.wire.accounts import TokenKind
from skillkit_registry.access import ANONYMOUS, OPERATOR, Caller
from skillkit_registry.store import audit, callers
from skillkit_registry.store.expiry import EXPIRES_AT, valid_at
from skillkit_registry.store.hashes import hash_secret
from skillkit_registry.store.schema import (
    identities,
    namespaces,
    tokens,
    trust_rules,
    user_groups,
    users,
)

_Setting = TypeVar("_Setting")

ADMIN = "admin"
"""The user that `skillkit serve` logs in as. It stays an admin, so there is always one."""

RESERVED_NAMES = (ANONYMOUS.name, OPERATOR.name)
"""The audit log uses these, so no user may."""

DAY = 24 * 60 * 60
DEFAULT_LIFETIME = 90 * DAY
MAX_LIFETIME = 3650 * DAY
MAX_TOKEN_NAME = 100

_USER_NAME = re.compile(r"[a-z0-9][a-z0-9._@+-]{0,63}")
_TOKEN_ID = re.compile(r"token_[0-9a-f]+")

_LAST_USE = select(func.max(tokens.c.last_used_at)).where(tokens.c.user_pk == users.c.pk)
_USERS = select(
    users.c.name.label("id"),
    *users.c["admin", "disabled", "created_at"],
    func.coalesce(identities.c.admin, false()).label("admin_by_group"),
    *identities.c["display_name", "email"],
    _LAST_USE.scalar_subquery().label("last_seen_at"),
).outerjoin_from(users, identities)
TOKENS = select(
    *tokens.c["id", "name", "role", "namespace", "created_at", "revoked_at"],
    EXPIRES_AT,
    *tokens.c["kind", "made_by", "made_with", "last_used_at"],
    users.c.name.label("user"),
).join_from(tokens, users)


def list_users(connection: Connection, caller: Caller, group: str | None = None) -> list[wire.User]:
    """List the users, leaving out the trust rules' machine users unless an admin changed them."""
    caller.require_admin()
    is_person = users.c.pk.not_in(select(trust_rules.c.user_pk))
    query = _USERS.where(or_(is_person, users.c.admin, users.c.disabled)).order_by(users.c.name)
    if group is not None:
        query = query.join_from(users, user_groups).where(user_groups.c.group_name == group)
    return [wire.User(**row._mapping) for row in connection.execute(query)]


def get_user(connection: Connection, caller: Caller, name: str) -> wire.User:
    """Return the caller's own user, or anyone for an admin of the registry."""
    this = users.c.pk == user_pk(connection, _owner(caller, name))
    return wire.User(**connection.execute(_USERS.where(this)).one()._mapping)


def add_user(
    connection: Connection, caller: Caller, name: str, *, admin: bool = False
) -> wire.User:
    caller.require_admin()
    if not _USER_NAME.fullmatch(name):
        raise RegistryError(
            f"{name!r} cannot be a user's name",
            hint="Use up to 64 of a-z, 0-9 and . _ @ + -, starting with a letter or digit.",
        )
    if name in RESERVED_NAMES:
        raise ConflictError(f"the name {name} is kept for the audit log", hint="Choose another.")
    if connection.scalar(select(users.c.pk).where(users.c.name == name)):
        raise ConflictError(f"the user {name} exists already", hint="See `skillkit user list`.")
    now = int(time.time())
    connection.execute(insert(users).values(name=name, admin=admin, created_at=now))
    audit.record(connection, caller, "user.add", name, detail="admin" if admin else "")
    return wire.User(id=name, admin=admin, disabled=False, created_at=now)


def update_user(
    connection: Connection,
    caller: Caller,
    name: str,
    *,
    admin: bool | None = None,
    disabled: bool | None = None,
) -> wire.User:
    """Change a user's settings. One that is None stays as it is."""
    caller.require_admin()
    user = get_user(connection, caller, name)
    if name == ADMIN and (admin is False or disabled):
        raise ConflictError(
            f"the user {ADMIN} stays an admin, so that the registry always has one",
            hint="To shut it out, revoke its tokens.",
        )
    if changes := changed(user, admin=admin, disabled=disabled):
        connection.execute(update(users).where(users.c.name == name).values(changes))
        audit.record(connection, caller, "user.update", name, detail=describe(changes))
    return user.model_copy(update=changes)


def user_pk(connection: Connection, name: str) -> int:
    """Return a user's primary key. This does not check access."""
    query = select(users.c.pk).where(users.c.name == name)
    pk: int | None = connection.scalar(query) if _USER_NAME.fullmatch(name) else None
    if pk is None:
        raise NotFoundError(
            f"there is no user {name!r}",
            hint="An admin of the registry adds users with `skillkit user add`.",
        )
    return pk


def list_tokens(
    connection: Connection,
    caller: Caller,
    user: str | None = None,
    *,
    active: bool = False,
    kind: TokenKind | None = None,
    after: str | None = None,
    limit: int | None = None,
) -> list[wire.Token]:
    """Return the tokens of `user` or the caller, newest first, from the one after the ID `after`.

    With `active`, expired and revoked ones are left out.
    """
    owned = tokens.c.user_pk == user_pk(connection, _owner(caller, user))
    query = TOKENS.where(owned).order_by(tokens.c.pk.desc())
    if active:
        query = query.where(valid_at(int(time.time())))
    if kind:
        query = query.where(tokens.c.kind == kind)
    if after:
        start = select(tokens.c.pk).where(owned, tokens.c.id == after).correlate(None)
        query = query.where(tokens.c.pk < start.scalar_subquery())
    with connection.execute(query.execution_options(yield_per=1000)) as rows:
        listed = (wire.Token(**row._mapping) for row in rows)
        return list(islice(filter(caller.manages, listed), limit))


def create_token(
    connection: Connection,
    caller: Caller,
    *,
    name: str,
    role: wire.Role,
    namespace: str | None = None,
    expires_in: int | None = None,
    user: str | None = None,
) -> wire.NewToken:
    """Create a token that is no wider than the caller's own, and does not outlast it.

    A sign-in's token sets no limit on the lifetime, since its own end moves as it is used.
    """
    owner, name = _owner(caller, user), name.strip()
    lifetime = DEFAULT_LIFETIME if expires_in is None else expires_in
    if not (0 < len(name) <= MAX_TOKEN_NAME and name.isprintable()):
        raise RegistryError(
            f"a token's name is one line of 1 to {MAX_TOKEN_NAME} characters",
            hint="Name it for where it will be used, such as `laptop` or `ci`.",
        )
    if not 0 < lifetime <= MAX_LIFETIME:
        raise RegistryError(
            f"a token lasts from 1 second to {MAX_LIFETIME // DAY} days",
            hint="Choose a lifetime in that range.",
        )
    _check_scope(caller, role, namespace)
    if namespace is not None:
        caller.require(role, namespace)
        _check_usable(connection, owner, role, namespace)
    asked = expires_at = int(time.time()) + lifetime
    if caller.token and caller.token.expires_at and caller.token.kind != "login":
        expires_at = min(expires_at, caller.token.expires_at)
    secret = new_secret()
    token = store_token(
        connection,
        caller,
        secret,
        user=owner,
        name=name,
        role=role,
        namespace=namespace,
        expires_at=expires_at,
    )
    return wire.NewToken(**token.model_dump(), secret=secret, shortened=expires_at < asked)


def store_token(
    connection: Connection,
    caller: Caller,
    secret: str,
    *,
    user: str,
    name: str,
    role: wire.Role,
    namespace: str | None = None,
    expires_at: int | None = None,
    kind: TokenKind = "personal",
) -> wire.Token:
    """Record a token with this secret. This does not check access."""
    owner = user_pk(connection, user)
    token = wire.Token(
        id=f"token_{secrets.token_hex(8)}",
        user=user,
        name=name,
        role=role,
        namespace=namespace,
        created_at=int(time.time()),
        expires_at=expires_at,
        kind=kind,
        made_by=caller.name,
        made_with=caller.token.id if caller.token else None,
    )
    columns = token.model_dump(exclude={"user"})
    connection.execute(insert(tokens).values(user_pk=owner, sha256=hash_secret(secret), **columns))
    if kind == "ci":  # Its exchange is logged instead.
        return token
    # After a leak, this finds the tokens that the leaked one made.
    maker = f", made with {caller.token.id}" if caller.token else ""
    detail = f"{name}: {role} for {user}{maker}"
    audit.record(connection, caller, "token.create", token.id, namespace=namespace, detail=detail)
    return token


def revoke_token(connection: Connection, caller: Caller, token_id: str) -> wire.Token:
    caller.require_user()
    this = tokens.c.id == token_id
    row = connection.execute(TOKENS.where(this)).first() if _TOKEN_ID.fullmatch(token_id) else None
    if row is None or not caller.manages(token := wire.Token(**row._mapping)):
        # The ID is not quoted, in case the secret was given in its place.
        raise NotFoundError("no token has this ID", hint="`skillkit token list` shows the IDs.")
    if token.revoked_at is None:
        token.revoked_at = int(time.time())
        connection.execute(update(tokens).where(this).values(revoked_at=token.revoked_at))
        detail = f"{token.name}: {token.role} for {token.user}"
        audit.record(
            connection, caller, "token.revoke", token.id, namespace=token.namespace, detail=detail
        )
    return token


def new_secret() -> str:
    return f"skk_{secrets.token_urlsafe(32)}"


def changed(item: wire.Wire, **settings: _Setting | None) -> dict[str, _Setting]:
    """Return the `settings` that are not None and differ from those of `item`."""
    return {
        key: value
        for key, value in settings.items()
        if value is not None and value != getattr(item, key)
    }


def describe(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={json.dumps(value)}" for key, value in settings.items())


def _owner(caller: Caller, user: str | None) -> str:
    if user is None or user == caller.name:
        return caller.require_user().name
    caller.require_admin()
    return user


def _check_scope(caller: Caller, role: wire.Role, namespace: str | None) -> None:
    if caller.token and caller.token.kind == "ci":
        raise ForbiddenError(
            "a CI job's token cannot make tokens", hint="Use a person's token for this."
        )
    if caller.token and not caller.covers(role, namespace):
        place = f"the namespace {limit}" if (limit := caller.token.namespace) else "any namespace"
        raise ForbiddenError(
            "a token cannot make one that is wider than itself",
            hint=f"This one allows roles up to {caller.token.role}, in {place}.",
        )


def _check_usable(connection: Connection, user: str, role: wire.Role, namespace: str) -> None:
    """Refuse a token for a role that its user lacks, which would fail only later, in CI."""
    named = select(namespaces.c.name).where(namespaces.c.name == namespace)
    if not (is_valid_name(namespace) and connection.scalar(named)):
        raise NotFoundError(
            f"there is no namespace {namespace!r}", hint="Create it: `skillkit namespace create`."
        )
    if not callers.by_user(connection, user_pk(connection, user)).can(role, namespace):
        raise ConflictError(
            f"{user} does not have the role {role} in {namespace}",
            hint=f"Give it first: skillkit namespace grant {namespace} {user} {role}",
        )
