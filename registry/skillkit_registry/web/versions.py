"""The list of a skill's versions, and the changes between two of them."""

from contextlib import nullcontext

from fastapi import Response

from skillkit import wire
from skillkit.bundle import Bundle
from skillkit.bundle.diff.compare import compare
from skillkit.bundle.requested import AccessItem, requested_access, uncovered
from skillkit.server.paging import Paging
from skillkit_registry.resolve import locate
from skillkit_registry.store import catalog, evaluations, predecessors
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
        results = evaluations.representative(connection, page.data, context.caller)
    return subject.page("versions", page=page, evaluations=results)


@router.get("/diff")
def diff(context: ThisContext, subject: ThisVersion, base: str | None = None) -> Response:
    """Compare with `base`, with nothing if that is empty, or else with what users had before."""
    caller, skill, version = context.caller, subject.skill, subject.version
    with context.registry.database.read() as connection:
        recent = Paging(limit=VERSIONS_TO_COMPARE)
        choices = catalog.list_versions(connection, caller, skill, recent).data
        if base is None:
            bases = predecessors.of_version(connection, caller, version)
        else:
            bases = [locate(connection, caller, f"{skill.id}@{base}")] if base else []
    old = bases[0] if bases else None
    with subject.open(old) if old else nullcontext(Bundle(())) as before, subject.open() as after:
        changes = compare(before, after)
        also_new = [(each, _access_beyond(subject, each, after)) for each in bases[1:]]
    choices += [each for each in (version, *bases) if each not in choices]
    return subject.page(
        "diff",
        diff=changes,
        rows=contents.diff_rows(changes),
        base=old,
        is_base_chosen=base is not None,
        also_new=also_new,
        choices=choices,
    )


def _access_beyond(subject: VersionContext, old: wire.Version, new: Bundle) -> list[AccessItem]:
    with subject.open(old) as before:
        return uncovered(requested_access(new), by=requested_access(before))
