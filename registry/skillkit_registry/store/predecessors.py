"""Chooses the versions that users had before a given one, with which to compare it.

A change could hide in a version that users were never given, or that was taken back. So the version
to compare with is never unapproved, yanked, quarantined or rolled back.
"""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from skillkit import wire
from skillkit.bundle.version import highest_release, is_at_least
from skillkit_registry.access import Caller
from skillkit_registry.store import catalog
from skillkit_registry.store.catalog import AnyRow
from skillkit_registry.store.schema import versions


def of_version(connection: Connection, caller: Caller, version: wire.Version) -> list[wire.Version]:
    """Return up to three predecessors, of which the first is the one to compare with.

    That is the default before it, except around a backport: 1.1.1 follows 1.1.0 although 2.0.0 was
    the default. If 1.1.1 takes over the default, 2.0.0 comes second, as its users move too.
    For the same reason, the version that a rollback or a yank undid comes last.
    """
    query = select(*versions.c["number", "label", "as_default"]).where(
        versions.c.skill_id == version.skill_id,
        versions.c.deleted_at.is_(None),
        versions.c.as_default.is_distinct_from("rolled_back"),
        catalog.IN_USE,
    )
    if version.review == "approved":  # Any other has yet to reach users, so all come before it.
        query = query.where(versions.c.number < int(version.version))
    earlier = connection.execute(query.order_by(versions.c.number.desc())).all()
    default = next((row for row in earlier if row.as_default), None)
    if default is None:
        return []
    chosen = [_in_same_line(version.label, default, earlier)]
    wants_default = select(versions.c.wants_default).where(versions.c.id == version.id)
    if default not in chosen and connection.scalar(wants_default):
        chosen.append(default)
    skill = catalog.get_skill(connection, caller, version.skill_id)
    if skill.default_version == version.version:
        chosen += _undone(connection, version)
    return [catalog.get_version(connection, caller, skill, row.number) for row in chosen]


def _undone(connection: Connection, default: wire.Version) -> Sequence[AnyRow]:
    """Return the newest version that the default has gone back from, if users may still open it."""
    query = select(versions.c.number).where(
        versions.c.skill_id == default.skill_id,
        versions.c.number > int(default.version),
        versions.c.deleted_at.is_(None),
        versions.c.as_default == "rolled_back",
        catalog.SERVED,
    )
    return connection.execute(query.order_by(versions.c.number.desc()).limit(1)).all()


def _in_same_line(label: str | None, default: AnyRow, earlier: Sequence[AnyRow]) -> AnyRow:
    """Return the release that `label` follows, which is `default` unless either is a backport."""
    if not (label and default.label):
        return default
    is_backport = not is_at_least(label, default.label)
    # An older line reaches its users through ranges, which also take what was never the default.
    had = [row for row in earlier if row.label and (is_backport or row.as_default)]
    nearest = highest_release(row.label for row in had if is_at_least(label, row.label))
    if nearest is None or (not is_backport and is_at_least(default.label, nearest)):
        return default
    return next(row for row in had if row.label == nearest)
