"""A token, its role and a served version, in one statement for each way to name the version."""

import time
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, true

from skillkit_registry.access import Caller
from skillkit_registry.store import accounts, callers, catalog
from skillkit_registry.store.database import Database
from skillkit_registry.store.schema import members, namespaces, skills, tokens, users, versions

By = Literal["default", "number", "digest"]


class Permit(NamedTuple):
    caller: Caller
    """With its role in this version's namespace only."""
    name: str
    number: int
    digest: str


def _statement(*naming: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    member = (members.c.user_pk == users.c.pk) & (members.c.namespace == skills.c.namespace)
    return (
        callers.HOLDERS.join(skills, true())
        .join(versions, versions.c.skill_id == skills.c.id)
        .join(namespaces, namespaces.c.name == skills.c.namespace)
        .outerjoin(members, member)
        .add_columns(skills.c.namespace, members.c.role, namespaces.c.public)
        .add_columns(skills.c.name, versions.c.number, versions.c.digest)
        .where(tokens.c.sha256 == bindparam("token"), *naming, catalog.SERVED)
        .where(versions.c.deleted_at.is_(None), skills.c.deleted_at.is_(None))
    )


_OF_SKILL = skills.c.id == bindparam("skill_id")
_STATEMENTS: dict[By, Select[*tuple[Any, ...]]] = {
    "default": _statement(_OF_SKILL, versions.c.number == skills.c.default_number),
    "number": _statement(_OF_SKILL, versions.c.number == bindparam("number")),
    "digest": _statement(versions.c.digest == bindparam("digest")),
}


class Permits:
    def __init__(self, database: Database) -> None:
        self._lookups = {by: database.prepare(query) for by, query in _STATEMENTS.items()}

    def find(self, token: str, by: By, naming: dict[str, str]) -> Permit | None:
        """None says only that it gives no permit. It does not say why."""
        values = {**naming, "token": accounts.hash_secret(token), "now": int(time.time())}
        for *holder, namespace, role, public, name, number, digest in self._lookups[by](values):
            caller = callers.as_caller(holder, {namespace: role} if role else {})
            if caller.may_read(namespace, public=public):
                return Permit(caller, name, number, digest)
        return None
