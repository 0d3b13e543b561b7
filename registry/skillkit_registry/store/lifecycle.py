"""Promotes, yanks, quarantines and reviews published versions.

Each change needs a `Database.write` connection, and a version that was read through it.
One that would change nothing succeeds and is not logged, so a request is safe to repeat.
"""

import time

from sqlalchemy import ColumnElement, Connection, case, update

from skillkit import wire
from skillkit.errors import ConflictError, ForbiddenError, RegistryError
from skillkit.wire.skills import Rejection
from skillkit_registry.access import Caller
from skillkit_registry.store import catalog, changes, gate
from skillkit_registry.store.schema import versions

MAX_REASON_CHARS = 500
_JOINERS = dict.fromkeys([0x200C, 0x200D])  # Unprintable, but part of Persian text and of emoji.


def require_inspectable(caller: Caller, version: wire.Version) -> None:
    """Raise unless the version is served, or the caller can review or release it."""
    decider: wire.Role = "publisher" if version.quarantined is None else "admin"
    if not caller.can(decider, version.namespace):
        version.require_served()


def promote(connection: Connection, caller: Caller, version: wire.Version) -> wire.Skill:
    caller.require("publisher", version.namespace)
    version.require_served()
    skill = catalog.get_skill(connection, caller, version.skill_id)
    if skill.default_version == version.version:
        return skill
    if version.yanked is not None:
        raise ConflictError(
            f"{version.pin} is yanked: {version.yanked}",
            hint=f"Restore it first: skillkit yank --undo {version.pin}",
        )
    changes.set_default(connection, skill.id, int(version.version))
    changes.refresh_latest(connection, skill.id)
    changes.record(connection, caller, "version.promote", version, f"was {skill.default_version}")
    return catalog.get_skill(connection, caller, skill.id)


def yank(
    connection: Connection, caller: Caller, version: wire.Version, reason: str | None
) -> wire.Version:
    """Hide a version from ranges and `latest`, or restore it if `reason` is None."""
    caller.require("publisher", version.namespace)
    version = _mark(connection, caller, version, "yanked", reason, action="yank")
    if reason is not None:
        _roll_back_default(connection, caller, version)
    return version


def quarantine(
    connection: Connection, caller: Caller, version: wire.Version, reason: str | None
) -> wire.Version:
    """Block a version, or release it if `reason` is None. The default never moves for this."""
    caller.require("admin", version.namespace)
    marked = _mark(connection, caller, version, "quarantined", reason, action="quarantine")
    if marked.served != version.served:
        changes.reindex(connection, version.skill_id)
    return marked


def approve(
    connection: Connection, caller: Caller, version: wire.Version, *, overrule: bool = False
) -> wire.Version:
    """Approve a pending version or, with `overrule`, one that has been rejected."""
    caller.require("publisher", version.namespace)
    if version.review == "approved":
        return version
    if version.publisher == caller.name:
        raise ForbiddenError(
            f"you published {version.pin}, so you cannot approve it",
            hint=f"Ask another publisher or admin of {version.namespace}.",
        )
    if version.yanked is not None or version.quarantined is not None:
        raise ConflictError(f"{version.pin} is yanked or quarantined", hint="Undo that first.")
    rejection = version.rejection
    if version.review == "rejected" and not overrule:  # Perhaps since the caller last looked.
        raise ConflictError(
            f"{version.pin} has been {rejection or 'rejected'}",
            hint=f"To overrule that, approve it alone: skillkit review approve {version.pin}",
        )
    version = _update(connection, version, review="approved", rejection=None)
    moved = changes.update_pointers(connection, version)
    overruled = f"overrules the rejection by {rejection.reviewer}" if rejection else ""
    detail = ", ".join(filter(None, (overruled, moved)))
    changes.record(connection, caller, "version.approve", version, detail)
    return version


def reject(
    connection: Connection, caller: Caller, version: wire.Version, reason: str = ""
) -> wire.Version:
    """Reject a pending version. Its own publisher may do this too, to withdraw it."""
    caller.require("publisher", version.namespace)
    if version.review == "approved":
        raise ConflictError(
            f"{version.pin} is already approved",
            hint="Withdraw it with `skillkit yank` or `skillkit quarantine`.",
        )
    if version.review == "rejected":
        return version
    detail = checked_reason(reason) if reason.strip() else ""
    changes.record(connection, caller, "version.reject", version, detail)
    rejection = Rejection(reviewer=caller.name, reason=detail, created_at=int(time.time()))
    return _update(connection, version, review="rejected", rejection=rejection)


def next_default(
    connection: Connection, caller: Caller, version: wire.Version, *conditions: ColumnElement[bool]
) -> wire.Version | None:
    """Return the version that should be the default in place of `version`, if any can be.

    Former defaults come first, newest first. Those that a rollback undid come last.
    """
    others = (versions.c.skill_id == version.skill_id) & (versions.c.id != version.id)
    query = catalog.VERSIONS.where(others, catalog.IN_USE, gate.MAY_BE_DEFAULT, *conditions)
    rank = case({"kept": 0, "rolled_back": 2}, value=versions.c.as_default, else_=1)
    for row in connection.execute(query.order_by(rank, versions.c.number.desc())).all():
        candidate = catalog.as_version(connection, caller, row)
        if not gate.refusal(connection, candidate.skill_id, int(candidate.version)):
            return candidate
    return None


def _mark(
    connection: Connection,
    caller: Caller,
    version: wire.Version,
    column: str,
    reason: str | None,
    *,
    action: str,
) -> wire.Version:
    reason = None if reason is None else checked_reason(reason)
    if getattr(version, column) == reason:
        return version
    version = _update(connection, version, **{column: reason})
    changes.refresh_latest(connection, version.skill_id)
    done = f"version.{action}" if reason else f"version.un{action}"
    changes.record(connection, caller, done, version, reason or "")
    return version


def _roll_back_default(connection: Connection, caller: Caller, yanked: wire.Version) -> None:
    """If the default was yanked, promote the one before it, but none that was rolled back."""
    skill = catalog.get_skill(connection, caller, yanked.skill_id)
    if skill.default_version != yanked.version:
        return
    earlier = versions.c.number < int(yanked.version)
    meant = versions.c.wants_default & versions.c.as_default.is_distinct_from("rolled_back")
    if heir := next_default(connection, caller, yanked, earlier, meant):
        promote(connection, caller, heir)


def _update(connection: Connection, version: wire.Version, **values: object) -> wire.Version:
    changed = version.model_copy(update=values)
    columns = changed.model_dump(include=set(values))
    connection.execute(update(versions).where(versions.c.id == version.id).values(columns))
    return changed


def checked_reason(text: str) -> str:
    """Return a reason as one printable line, since every client of the version will show it."""
    line = " ".join(text.split())
    if not line or len(line) > MAX_REASON_CHARS or not line.translate(_JOINERS).isprintable():
        raise RegistryError(
            f"the reason must be printable text of 1 to {MAX_REASON_CHARS} characters",
            hint="Say in a sentence what is wrong.",
        )
    return line
