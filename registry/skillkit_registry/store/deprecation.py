"""Marks skills as deprecated. A change that changes nothing succeeds and is not logged."""

from sqlalchemy import Connection, select, update

from skillkit import wire
from skillkit.errors import RegistryError
from skillkit_registry.access import Caller
from skillkit_registry.store import audit, catalog
from skillkit_registry.store.lifecycle import checked_reason
from skillkit_registry.store.schema import skills


def deprecate(
    connection: Connection,
    caller: Caller,
    skill: wire.Skill,
    *,
    reason: str = "",
    successor: wire.Skill | None = None,
    by_mirror: bool = False,
) -> wire.Skill:
    """Mark a skill, in place of any mark that it has. A mirror leaves a person's mark alone."""
    caller.require("publisher", skill.namespace)
    if successor and successor.id == skill.id:
        raise RegistryError(
            f"{catalog.full_name(skill)} cannot be its own successor",
            hint="Name another skill, or none.",
        )
    heir = successor.deprecation.successor if successor and successor.deprecation else None
    if successor and heir == catalog.full_name(skill) and not by_mirror:
        name = catalog.full_name(successor)
        raise RegistryError(
            f"{name} is itself deprecated in favour of {heir}",
            hint=f"First run: skillkit deprecate {name} --undo",
        )
    if by_mirror and skill.deprecation and not skill.deprecation.by_mirror:
        return skill
    mark = wire.Deprecation(
        reason=checked_reason(reason) if reason.strip() else "",
        successor=catalog.full_name(successor) if successor else None,
        by_mirror=by_mirror,
    )
    if _store(connection, skill, mark):
        if successor:
            logged = audit.mention(catalog.full_name(successor), within=skill.namespace)
            mark = mark.model_copy(update={"successor": logged})
        _record(connection, caller, "skill.deprecate", skill, str(mark))
    return catalog.get_skill(connection, caller, skill.id)


def undeprecate(connection: Connection, caller: Caller, skill: wire.Skill) -> wire.Skill:
    caller.require("publisher", skill.namespace)
    if _store(connection, skill, None):
        _record(connection, caller, "skill.undeprecate", skill)
    return skill.model_copy(update={"deprecation": None})


def _store(connection: Connection, skill: wire.Skill, mark: wire.Deprecation | None) -> bool:
    """Store a mark, and return whether that changed anything."""
    this, value = skills.c.id == skill.id, mark.model_dump() if mark else None
    # `skill.deprecation` will not do, as it lacks a successor that the caller may not read.
    if connection.scalar(select(skills.c.deprecation).where(this)) == value:
        return False
    connection.execute(update(skills).where(this).values(deprecation=value))
    return True


def _record(
    connection: Connection, caller: Caller, action: str, skill: wire.Skill, detail: str = ""
) -> None:
    name = catalog.full_name(skill)
    audit.record(connection, caller, action, name, namespace=skill.namespace, detail=detail)
