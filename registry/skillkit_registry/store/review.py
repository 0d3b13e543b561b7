"""The queue of versions that wait for review, and decisions on many of them at once."""

from collections.abc import Sequence

from sqlalchemy import Connection, exists

from skillkit import wire
from skillkit.errors import NotFoundError, RegistryError
from skillkit.server.database import Database
from skillkit.server.paging import Paging
from skillkit.wire.review import QueueName
from skillkit_registry.access import Caller
from skillkit_registry.store import catalog, evaluations, lifecycle, scopes
from skillkit_registry.store.paging import read_page
from skillkit_registry.store.schema import skills, versions


def queue(
    connection: Connection,
    caller: Caller,
    paging: Paging,
    *,
    state: QueueName = "pending",
    own: bool = False,
    namespace: str | None = None,
    commit: str | None = None,
) -> wire.Page[wire.PendingVersion]:
    """Return a page of the pending or rejected versions in the namespaces where `caller` reviews.

    With `own`, they are instead those that `caller` published, and no newer version has followed.
    `commit` is the start of the commit in their origin.
    """
    user = caller.require_user()
    mine = caller.role_filter("uploader" if own else "publisher", skills.c.namespace)
    query = catalog.VERSIONS.add_columns(versions.c.findings)
    query = query.where(versions.c.review == state, mine, catalog.listable(caller))
    if own:
        newer = versions.alias()
        followed = (newer.c.skill_id == versions.c.skill_id) & (newer.c.number > versions.c.number)
        query = query.where(versions.c.publisher_pk == user.pk, ~exists().where(followed))
    if namespace:
        query = query.where(skills.c.namespace == namespace)
    if commit:
        stated = versions.c.origin["commit"].as_string()
        query = query.where(stated.startswith(commit.lower(), autoescape=True))
    page = read_page(
        connection,
        query,
        paging,
        keys=[*versions.c["created_at", "skill_id", "number"]],
        cursor=(versions.c.id == paging.after) & (versions.c.skill_id == skills.c.id) & mine,
        item=lambda row: wire.PendingVersion(**catalog.fields_of(connection, caller, row)),
    )
    results = evaluations.by_agent_and_model(connection, page.data, caller)
    listed = [
        each.model_copy(update={"evaluations": own, "evaluation": next(iter(own), None)})
        for each, own in zip(page.data, results.values(), strict=True)
    ]
    return page.model_copy(update={"data": listed})


def decide(
    database: Database,
    caller: Caller,
    verdict: wire.Verdict,
    version_ids: Sequence[str],
    reason: str = "",
) -> dict[str, wire.Version | RegistryError]:
    """Approve or reject versions, and return each one's new record or its refusal by ID."""
    if reason.strip():
        lifecycle.checked_reason(reason)  # Once, not for each version.
    outcomes: dict[str, wire.Version | RegistryError] = {
        each: NotFoundError(f"there is no version {each!r}", hint="It may have been deleted.")
        for each in version_ids
    }
    query = catalog.VERSIONS.where(versions.c.id.in_(version_ids), catalog.visible(caller))
    with database.read() as connection:
        namespaces = {row.namespace for row in connection.execute(query)}
    for namespace in sorted(namespaces):
        # In the order of publication, so that the default moves as it would have without review.
        its_own = query.where(skills.c.namespace == namespace).order_by(catalog.TURN)
        with scopes.write(database, caller, scopes.namespace(namespace)) as connection:
            for row in connection.execute(its_own).all():
                version = catalog.as_version(connection, caller, row)
                outcomes[version.id] = _decide(connection, caller, verdict, version, reason)
    return outcomes


def _decide(
    connection: Connection,
    caller: Caller,
    verdict: wire.Verdict,
    version: wire.Version,
    reason: str,
) -> wire.Version | RegistryError:
    try:
        with connection.begin_nested():
            if verdict == "approve":
                return lifecycle.approve(connection, caller, version)
            return lifecycle.reject(connection, caller, version, reason)
    except RegistryError as refusal:
        return refusal
