"""The list of a skill's versions, and the changes between two of them."""

from contextlib import nullcontext

from fastapi import Response
from sqlalchemy import Connection

from skillkit import wire
from skillkit.bundle import Bundle
from skillkit.bundle.diff.compare import compare
from skillkit.server.paging import Paging
from skillkit_registry.resolve import locate
from skillkit_registry.store import catalog, evaluations
from skillkit_registry.web import contents
from skillkit_registry.web.context import ThisContext
from skillkit_registry.web.guard import page_router
from skillkit_registry.web.subject import SKILL_PATH, ThisVersion, VersionContext

VERSIONS_TO_COMPARE = 200

router = page_router(SKILL_PATH)


@router.get("/versions")
def versions(context: ThisContext, subject: ThisVersion) -> Response:
    with context.registry.database.read() as connection:
        page = catalog.list_versions(connection, context.caller, subject.skill, context.paging)
        results = evaluations.newest(connection, page.data, context.caller)
    return subject.page("versions", page=page, evaluations=results)


@router.get("/diff")
def diff(context: ThisContext, subject: ThisVersion, base: str = "") -> Response:
    skill, version = subject.skill, subject.version
    with context.registry.database.read() as connection:
        recent = Paging(limit=VERSIONS_TO_COMPARE)
        choices = catalog.list_versions(connection, context.caller, skill, recent).data
        old: wire.Version | None
        if base:
            old = locate(connection, context.caller, f"{skill.id}@{base}")
        else:
            old = _predecessor(connection, subject)
    with subject.open(old) if old else nullcontext(Bundle(())) as before, subject.open() as after:
        changes = compare(before, after)
    choices += [each for each in (version, old) if each and each not in choices]
    rows = contents.diff_rows(changes)
    return subject.page("diff", diff=changes, rows=rows, base=old, choices=choices)


def _predecessor(connection: Connection, subject: VersionContext) -> wire.Version | None:
    """Return what users had before. It is never unapproved, or a change could hide in it."""
    caller, skill, version = subject.context.caller, subject.skill, subject.version
    default = catalog.get_version(connection, caller, skill, int(skill.default_version))
    if version.review != "approved" and default.served:
        return default
    earlier = Paging(after=version.id, limit=VERSIONS_TO_COMPARE)
    candidates = catalog.list_versions(connection, caller, skill, earlier).data
    return next((each for each in candidates if each.served), None)
