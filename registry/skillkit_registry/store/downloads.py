"""Checks a download's token, role and version in a single statement."""

import time
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, true

from skillkit_registry.access import Caller
from skillkit_registry.store import accounts, callers, catalog
from skillkit_registry.store.database import Database
from skillkit_registry.store.schema import members, namespaces, skills, tokens, users, versions

LookupKind = Literal["default", "number", "digest"]


class Permit(NamedTuple):
    caller: Caller
    """This caller's memberships hold only the version's namespace."""
    name: str
    number: int
    digest: str


def _statement(*naming: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    member = (members.c.user_pk == users.c.pk) & (members.c.namespace == skills.c.namespace)
    return (
        callers.VALID_TOKENS.join(skills, true())
        .join(versions, versions.c.skill_id == skills.c.id)
        .join(namespaces, namespaces.c.name == skills.c.namespace)
        .outerjoin(members, member)
        .add_columns(skills.c.namespace, members.c.role, namespaces.c.public)
        .add_columns(skills.c.name, versions.c.number, versions.c.digest)
        .where(tokens.c.sha256 == bindparam("token"), *naming, catalog.SERVED)
        .where(versions.c.deleted_at.is_(None), skills.c.deleted_at.is_(None))
    )


_OF_SKILL = skills.c.id == bindparam("skill_id")
_STATEMENTS: dict[LookupKind, Select[*tuple[Any, ...]]] = {
    "default": _statement(_OF_SKILL, versions.c.number == skills.c.default_number),
    "number": _statement(_OF_SKILL, versions.c.number == bindparam("number")),
    "digest": _statement(versions.c.digest == bindparam("digest")),
}


class PermitFinder:
    def __init__(self, database: Database) -> None:
        self._lookups = {by: database.prepare(query) for by, query in _STATEMENTS.items()}

    def find(self, token: str, by: LookupKind, naming: dict[str, str]) -> Permit | None:
        """Return a permit, or None if there is any reason at all not to give one."""
        values = {**naming, "token": accounts.hash_secret(token), "now": int(time.time())}
        for *holder, namespace, role, public, name, number, digest in self._lookups[by](values):
            caller = callers.as_caller(holder, {namespace: role} if role else {})
            if caller.may_read(namespace, public=public):
                return Permit(caller, name, number, digest)
        return None
