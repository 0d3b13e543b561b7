"""Fills in what schemas before 0003 kept only in the audit log, and marks what they never kept.

Migration 0003 runs this, and so does the restoring of an older backup. It names its own columns,
so that later changes to the schema leave it working.
"""

import re
import time
from collections import defaultdict
from typing import Any

from sqlalchemy import JSON, Connection, bindparam, column, exists, func, select, table, update

_audit = table("audit", *map(column, ("pk", "created_at", "actor", "action", "subject", "detail")))
_skills = table(
    "skills",
    *map(column, ("id", "namespace", "name", "default_number", "usage_since")),
    *map(column, ("created_at", "approved", "updated_at")),
)
_tokens = table("tokens", *map(column, ("id", "made_by", "made_with")))
_versions = table(
    "versions",
    *map(column, ("id", "skill_id", "number", "review", "as_default")),
    *map(column, ("created_at", "deleted_at", "yanked", "quarantined")),
    column("rejection", JSON(none_as_null=True)),
)

_MOVES = ("version.publish", "version.republish", "version.approve", "version.promote")
_REPLACED = re.compile(r"(?:^was|replaces) ([0-9]+)")
_MADE_WITH = re.compile(r", made with (token_[0-9a-f]+)$")


def recover(connection: Connection) -> None:
    _recover_versions(connection)
    _recover_makers(connection)
    connection.execute(update(_skills).values(usage_since=int(time.time())))


def summarise_versions(connection: Connection) -> None:
    """Set each skill's `approved` and `updated_at` from its versions."""
    version = _versions.c
    approved = (version.skill_id == _skills.c.id) & (version.review == "approved")
    in_use = (each.is_(None) for each in version["deleted_at", "yanked", "quarantined"])
    published_at = select(func.max(version.created_at)).where(approved, *in_use).scalar_subquery()
    connection.execute(
        update(_skills).values(
            approved=exists().where(approved, version.number == _skills.c.default_number),
            updated_at=func.coalesce(published_at, _skills.c.created_at),
        )
    )


def _recover_makers(connection: Connection) -> None:
    """Set each token's `made_by` and `made_with` from the log."""
    found = []
    for entry in connection.execute(select(_audit).where(_audit.c.action == "token.create")):
        used = _MADE_WITH.search(entry.detail)
        found.append({"key": entry.subject, "made_by": entry.actor, "made_with": used and used[1]})
    if found:
        connection.execute(update(_tokens).where(_tokens.c.id == bindparam("key")), found)


def _recover_versions(connection: Connection) -> None:
    """Set each version's `rejection` and `as_default` from the log."""
    rejections, defaults = _rejections(connection), _defaults(connection)
    query = select(
        *_versions.c["id", "number", "review"], *_skills.c["namespace", "name", "default_number"]
    ).where(_versions.c.skill_id == _skills.c.id)
    found = []
    for row in connection.execute(query):
        skill = f"{row.namespace}/{row.name}"
        is_default = row.number == row.default_number and row.review == "approved"
        as_default = "kept" if is_default else defaults[skill].get(row.number)
        rejection = rejections.get(f"{skill}@{row.number}") if row.review == "rejected" else None
        if as_default or rejection:
            found.append({"key": row.id, "as_default": as_default, "rejection": rejection})
    if found:
        connection.execute(update(_versions).where(_versions.c.id == bindparam("key")), found)


def _rejections(connection: Connection) -> dict[str, dict[str, Any]]:
    entries = connection.execute(select(_audit).where(_audit.c.action == "version.reject"))
    return {
        each.subject: {"reviewer": each.actor, "reason": each.detail, "created_at": each.created_at}
        for each in entries
    }


def _defaults(connection: Connection) -> defaultdict[str, dict[int, str]]:
    """Replay every move of a default, and return `as_default` by skill and version number."""
    states: defaultdict[str, dict[int, str]] = defaultdict(dict)
    moves = select(_audit).where(_audit.c.action.in_(_MOVES)).order_by(_audit.c.pk)
    for entry in connection.execute(moves):
        if replaced := _REPLACED.search(entry.detail):
            skill, _, number = entry.subject.rpartition("@")
            old, new, state = int(replaced[1]), int(number), states[skill]
            state[old] = state[new] = "kept"
            if new < old:
                state.update({each: "rolled_back" for each in state if each > new})
    return states
