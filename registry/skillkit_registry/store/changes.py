"""Changing skills and versions. Each function needs a connection from `Database.write`."""

import secrets
import time
from dataclasses import dataclass

from sqlalchemy import Connection, func, insert, select, update

from skillkit import wire
from skillkit.errors import ConflictError
from skillkit_registry.store import catalog
from skillkit_registry.store.accounts import User
from skillkit_registry.store.schema import namespaces, skills, versions


@dataclass(frozen=True)
class Draft:
    """A version that has no number yet."""

    namespace: str
    name: str
    description: str
    label: str | None
    digest: str
    size: int
    file_count: int
    publisher: User


def add_skill(connection: Connection, draft: Draft) -> wire.Version:
    """Create a skill, and its namespace if that is new, with `draft` as its only version."""
    now = int(time.time())
    if not connection.scalar(select(namespaces).where(namespaces.c.name == draft.namespace)):
        connection.execute(insert(namespaces).values(name=draft.namespace, created_at=now))
    skill_id, number = _new_id("skill"), _next_number(connection, draft)
    connection.execute(
        insert(skills).values(
            id=skill_id,
            namespace=draft.namespace,
            name=draft.name,
            default_number=number,
            latest_number=number,
            created_at=now,
        )
    )
    return add_version(connection, skill_id, draft)


def add_version(connection: Connection, skill_id: str, draft: Draft) -> wire.Version:
    number = _next_number(connection, draft)
    connection.execute(
        insert(versions).values(
            skill_id=skill_id,
            number=number,
            id=_new_id("skillver"),
            label=draft.label,
            digest=draft.digest,
            description=draft.description,
            size=draft.size,
            file_count=draft.file_count,
            publisher_pk=draft.publisher.pk,
            created_at=int(time.time()),
        )
    )
    _update_skill(connection, skill_id, latest_number=number)
    return catalog.get_version(connection, catalog.get_skill(connection, skill_id), number)


def set_default(connection: Connection, version: wire.Version) -> None:
    _update_skill(connection, version.skill_id, default_number=int(version.version))


def delete_skill(connection: Connection, skill: wire.Skill) -> None:
    now = int(time.time())
    live = (versions.c.skill_id == skill.id) & versions.c.deleted_at.is_(None)
    connection.execute(update(versions).where(live).values(deleted_at=now))
    _update_skill(connection, skill.id, deleted_at=now)


def delete_version(connection: Connection, skill: wire.Skill, version: wire.Version) -> None:
    """Deleting a skill's only version deletes the skill."""
    newest_other = connection.scalar(
        select(func.max(versions.c.number)).where(
            versions.c.skill_id == skill.id,
            versions.c.id != version.id,
            versions.c.deleted_at.is_(None),
        )
    )
    if newest_other is None:
        delete_skill(connection, skill)
        return
    if version.version == skill.default_version:
        raise ConflictError(
            f"version {version.version} is the default of {catalog.full_name(skill)}",
            hint=f"Choose another first: POST /v1/skills/{skill.id} with `default_version`.",
        )
    this = versions.c.id == version.id
    connection.execute(update(versions).where(this).values(deleted_at=int(time.time())))
    _update_skill(connection, skill.id, latest_number=newest_other)


def _next_number(connection: Connection, draft: Draft) -> int:
    """Deleted skills of this name count too: clients keep what `name@3` meant for good."""
    highest = select(func.max(versions.c.number)).where(versions.c.skill_id == skills.c.id)
    ever = select(func.max(highest.scalar_subquery())).where(
        skills.c.namespace == draft.namespace, skills.c.name == draft.name
    )
    return (connection.scalar(ever) or 0) + 1


def _update_skill(connection: Connection, skill_id: str, **values: int) -> None:
    connection.execute(update(skills).where(skills.c.id == skill_id).values(values))


def _new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"
