"""Applies a namespace's eval rules to a version that is to become its skill's default."""

from sqlalchemy import Connection, exists, select

from skillkit import wire
from skillkit.errors import ConflictError
from skillkit_registry.access import ANONYMOUS
from skillkit_registry.store import catalog, evaluations, schema
from skillkit_registry.store.namespaces import NAMESPACES
from skillkit_registry.store.schema import namespaces, skills, versions

MAY_BE_DEFAULT = ~exists().where(
    namespaces.c.name == skills.c.namespace, namespaces.c.require_eval
) | exists().where(schema.evaluations.c.version_id == versions.c.id, schema.evaluations.c.counts)
"""Matches the rows of `catalog.VERSIONS` that `require_eval` does not hold back."""


def refusal(connection: Connection, skill_id: str, number: int) -> ConflictError | None:
    """Return why a version may not replace the default that `connection` sees, if it may not."""
    home = select(skills.c.namespace).where(skills.c.id == skill_id).scalar_subquery()
    row = connection.execute(NAMESPACES.where(namespaces.c.name == home)).one()
    namespace = wire.Namespace(**row._mapping)
    if not namespace.needs_eval:
        return None
    this = catalog.VERSIONS.where(skills.c.id == skill_id, versions.c.number == number)
    version = catalog.as_version(connection, ANONYMOUS, connection.execute(this).one())
    default = default_of(connection, skill_id)
    return namespace.default_refusal(
        version,
        evaluations.as_reported(connection, version),
        None if default.id == version.id else default,  # A first version is the default already.
        rollback=is_rollback(connection, version),
    )


def default_of(connection: Connection, skill_id: str) -> wire.Version:
    query = catalog.VERSIONS.where(
        skills.c.id == skill_id, versions.c.number == skills.c.default_number
    )
    return catalog.as_version(connection, ANONYMOUS, connection.execute(query).one())


def is_rollback(connection: Connection, version: wire.Version) -> bool:
    """Return whether `version` has been the default, and no rollback has undone that."""
    history = select(versions.c.as_default).where(versions.c.id == version.id)
    return bool(connection.scalar(history) == "kept")
