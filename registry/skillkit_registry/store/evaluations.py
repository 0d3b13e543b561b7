"""Eval results as publishers report them."""

import time
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from sqlalchemy import Connection, delete, insert, select

from skillkit import wire
from skillkit.errors import ConflictError, RegistryError
from skillkit_registry.access import Caller
from skillkit_registry.store import audit, catalog
from skillkit_registry.store.schema import evaluations, skills, users, versions

_PRECEDENCE = attrgetter("precedence")


def of_version(
    connection: Connection, caller: Caller, version: wire.Version
) -> list[wire.Evaluation]:
    """Return a version's results, newest first. Whoever may see the version may see them."""
    results = _stored_results(connection, [version])[version.id].values()
    return _with_baselines(connection, caller, [(version, each) for each in results])


def as_reported(connection: Connection, version: wire.Version) -> list[wire.Evaluation]:
    """Return a version's results, oldest first, without looking for their baselines."""
    return list(_stored_results(connection, [version])[version.id].values())[::-1]


def by_agent_and_model(
    connection: Connection, listed: Sequence[wire.Version], caller: Caller
) -> dict[str, list[wire.Evaluation]]:
    """Return the result that stands for each agent and model, the foremost first, by version ID."""
    stored = _stored_results(connection, listed)
    chosen = []
    for version in listed:
        foremost: dict[tuple[str, str], wire.Evaluation] = {}
        for each in sorted(stored[version.id].values(), key=_PRECEDENCE, reverse=True):
            foremost.setdefault((each.agent, each.model), each)
        chosen += [(version, each) for each in foremost.values()]
    named: dict[str, list[wire.Evaluation]] = {version.id: [] for version in listed}
    for (version, _), each in zip(chosen, _with_baselines(connection, caller, chosen), strict=True):
        named[version.id].append(each)
    return named


def representative(
    connection: Connection, listed: Sequence[wire.Version], caller: Caller
) -> dict[str, wire.Evaluation]:
    """Return the result that stands for each version, by its ID. Of equals, that is the newest."""
    found = by_agent_and_model(connection, listed, caller)
    return {version_id: results[0] for version_id, results in found.items() if results}


def add(
    connection: Connection, caller: Caller, version: wire.Version, result: wire.NewEvaluation
) -> wire.Evaluation:
    """Add a result in place of those that it supersedes. A repeat changes and logs nothing."""
    caller.require("uploader", version.namespace)
    require_content(result, version.digest)
    fields = result.model_dump(mode="json")
    stored = _stored_results(connection, [version])[version.id]
    for each in stored.values():
        if each.model_dump(mode="json", include=set(fields)) == fields:
            return _with_baselines(connection, caller, [(version, each)])[0]
    caller.require_to_attach(version)
    if displaced := _displaced(version, stored, result):
        connection.execute(delete(evaluations).where(evaluations.c.pk.in_(displaced)))
    now = int(time.time())
    connection.execute(
        insert(evaluations).values(
            version_id=version.id,
            result=fields,
            counts=result.flaw is None,
            user_pk=caller.require_user().pk,
            created_at=now,
        )
    )
    baseline = f" ({result.baseline_digest})" if result.baseline_digest else ""
    detail = f"{result.setting}, {result.finding}{baseline}"
    audit.record(
        connection, caller, "version.eval", version.pin, namespace=version.namespace, detail=detail
    )
    return of_version(connection, caller, version)[0]


def require_content(result: wire.NewEvaluation, digest: str) -> None:
    if result.digest != digest:
        raise RegistryError(
            f"the eval result is of {result.digest}, but this version is {digest}",
            hint="Evaluate this very content: skillkit eval PATH",
        )


def _displaced(
    version: wire.Version, stored: dict[int, wire.Evaluation], result: wire.NewEvaluation
) -> list[int]:
    """Return the keys of the results that make way for `result`, or raise if there is no room."""
    superseded = [pk for pk, each in stored.items() if result.supersedes(each)]
    if superseded or len(stored) < wire.MAX_EVALUATIONS:
        return superseded
    least = min(reversed(stored), key=lambda pk: stored[pk].precedence)
    if result.is_regression and not stored[least].is_regression:  # Filling up must not hide one.
        return [least]
    raise ConflictError(
        f"{version.pin} has {wire.MAX_EVALUATIONS} eval results, which is the limit",
        hint="Repeat a run that is not `worse`, with as many trials, or publish a new version.",
    )


def _stored_results(
    connection: Connection, listed: Sequence[wire.Version]
) -> dict[str, dict[int, wire.Evaluation]]:
    """Return the results by their version's ID and then by their own key, newest first."""
    stored: dict[str, dict[int, wire.Evaluation]] = {version.id: {} for version in listed}
    query = select(evaluations, users.c.name).join(users)
    query = query.where(evaluations.c.version_id.in_(stored)).order_by(evaluations.c.pk.desc())
    for row in connection.execute(query):
        result = wire.Evaluation(**row.result, reported_by=row.name, created_at=row.created_at)
        stored[row.version_id][row.pk] = result
    return stored


def _with_baselines(
    connection: Connection, caller: Caller, results: Sequence[tuple[wire.Version, wire.Evaluation]]
) -> list[wire.Evaluation]:
    """Give each result its baseline's version, of those that `caller` may see.

    Several skills can hold the same content. The evaluated skill's own version is preferred.
    """
    holders: defaultdict[str | None, dict[str, wire.Version]] = defaultdict(dict)
    if digests := {result.baseline_digest for _, result in results} - {None}:
        query = catalog.VERSIONS.where(versions.c.digest.in_(digests), catalog.visible(caller))
        for row in connection.execute(query.order_by(skills.c.pk)).all():
            holders[row.digest][row.skill_id] = catalog.as_version(connection, caller, row)
    named = []
    for version, result in results:
        by_skill = holders[result.baseline_digest]
        baseline = by_skill.get(version.skill_id) or next(iter(by_skill.values()), None)
        named.append(result.model_copy(update={"baseline_version": baseline}))
    return named
