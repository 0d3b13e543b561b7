"""Reading skills and versions. Deleted ones are not found."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, String, cast, select

from skillkit import wire
from skillkit.errors import NotFoundError
from skillkit_registry.store.paging import Paging, read_page
from skillkit_registry.store.schema import skills, versions

MAX_NUMBER = 2**31 - 1  # What an INTEGER column holds in every database.

_SKILLS = (
    select(
        *skills.c["id", "namespace", "name", "created_at"],
        versions.c.description,
        cast(skills.c.default_number, String).label("default_version"),
        cast(skills.c.latest_number, String).label("latest_version"),
    )
    .join_from(skills, versions)
    .where(versions.c.number == skills.c.default_number, skills.c.deleted_at.is_(None))
)
_VERSIONS = (
    select(
        *versions.c["id", "skill_id", "description", "created_at"],
        *versions.c["label", "digest", "size", "file_count"],
        *skills.c["namespace", "name"],
        cast(versions.c.number, String).label("version"),
    )
    .join_from(versions, skills)
    .where(versions.c.deleted_at.is_(None))
)


def get_skill(connection: Connection, skill_id: str) -> wire.Skill:
    row = connection.execute(_SKILLS.where(skills.c.id == skill_id)).first()
    if row is None:
        raise no_such_skill(skill_id)
    return _skill(row)


def find_skill(connection: Connection, namespace: str, name: str) -> wire.Skill | None:
    named = _SKILLS.where(skills.c.namespace == namespace, skills.c.name == name)
    row = connection.execute(named).first()
    return _skill(row) if row else None


def list_skills(
    connection: Connection, paging: Paging, *, namespace: str | None
) -> wire.Page[wire.Skill]:
    query = _SKILLS.where(skills.c.namespace == namespace) if namespace else _SKILLS
    cursor = skills.c.id == paging.after
    return read_page(connection, query, paging, key=skills.c.pk, cursor=cursor, item=_skill)


def get_version(connection: Connection, skill: wire.Skill, number: int) -> wire.Version:
    if number <= MAX_NUMBER and (found := _find(connection, skill, versions.c.number == number)):
        return found
    raise no_such_version(skill, str(number))


def get_labelled(connection: Connection, skill: wire.Skill, label: str) -> wire.Version:
    if found := _find(connection, skill, versions.c.label == label):
        return found
    raise no_such_version(skill, label)


def find_content(connection: Connection, skill: wire.Skill, digest: str) -> wire.Version | None:
    return _find(connection, skill, versions.c.digest == digest)


def list_versions(
    connection: Connection, skill: wire.Skill, paging: Paging
) -> wire.Page[wire.Version]:
    its_own = versions.c.skill_id == skill.id
    return read_page(
        connection,
        _VERSIONS.where(its_own),
        paging,
        key=versions.c.number,
        cursor=its_own & (versions.c.id == paging.after),
        item=_version,
    )


def list_labels(connection: Connection, skill: wire.Skill) -> list[str]:
    query = select(versions.c.label).where(
        versions.c.skill_id == skill.id,
        versions.c.label.is_not(None),
        versions.c.deleted_at.is_(None),
    )
    return list(connection.scalars(query))


def label_digest(connection: Connection, namespace: str, name: str, label: str) -> str | None:
    """The content that a label was given to, even if that version or skill is now deleted."""
    digest: str | None = connection.scalar(
        select(versions.c.digest)
        .join_from(skills, versions)
        .where(skills.c.namespace == namespace, skills.c.name == name, versions.c.label == label)
        .limit(1)
    )
    return digest


def full_name(skill: wire.Skill) -> str:
    return f"{skill.namespace}/{skill.name}"


def no_such_skill(wanted: str) -> NotFoundError:
    return NotFoundError(
        f"the registry has no skill {wanted!r}", hint="See what it has: skillkit list"
    )


def no_such_version(skill: wire.Skill, wanted: str) -> NotFoundError:
    return NotFoundError(
        f"{full_name(skill)} has no version {wanted!r}",
        hint=f"See its versions: skillkit show {full_name(skill)}",
    )


def _find(
    connection: Connection, skill: wire.Skill, condition: ColumnElement[bool]
) -> wire.Version | None:
    row = connection.execute(_VERSIONS.where(versions.c.skill_id == skill.id, condition)).first()
    return _version(row) if row else None


def _skill(row: Row[*tuple[Any, ...]]) -> wire.Skill:
    return wire.Skill.model_validate(row, from_attributes=True)


def _version(row: Row[*tuple[Any, ...]]) -> wire.Version:
    return wire.Version.model_validate(row, from_attributes=True)
