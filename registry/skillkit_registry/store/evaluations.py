"""Eval results as publishers report them, and the rule that a default must have one."""

import time
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from sqlalchemy import Connection, delete, exists, insert, select

from skillkit import wire
from skillkit.errors import ConflictError, RegistryError
from skillkit_registry.access import ANONYMOUS, Caller
from skillkit_registry.store import audit, catalog
from skillkit_registry.store.schema import evaluations, namespaces, skills, users, versions

MAY_BE_DEFAULT = ~exists().where(
    namespaces.c.name == skills.c.namespace, namespaces.c.require_eval
) | exists().where(evaluations.c.version_id == versions.c.id, evaluations.c.counts)
"""Matches the rows of `catalog.VERSIONS` that `require_eval` does not hold back."""


def of_version(
    connection: Connection, caller: Caller, version: wire.Version
) -> list[wire.Evaluation]:
    """Return a version's results, newest first. Whoever may see the version may see them."""
    results = _stored_results(connection, [version])[version.id].values()
    return _with_baselines(connection, caller, [(version, each) for each in results])


def representative(
    connection: Connection, listed: Sequence[wire.Version], caller: Caller
) -> dict[str, wire.Evaluation]:
    """Return the result that stands for each version, by its ID. Of equals, that is the newest."""
    stored = _stored_results(connection, listed)
    chosen = [
        (version, max(results.values(), key=attrgetter("precedence")))
        for version in listed
        if (results := stored[version.id])
    ]
    named = _with_baselines(connection, caller, chosen)
    return {version.id: result for (version, _), result in zip(chosen, named, strict=True)}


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
    if superseded := [pk for pk, each in stored.items() if _supersedes(result, each)]:
        connection.execute(delete(evaluations).where(evaluations.c.pk.in_(superseded)))
    elif len(stored) >= wire.MAX_EVALUATIONS:
        raise ConflictError(
            f"{version.pin} has {wire.MAX_EVALUATIONS} eval results, which is the limit",
            hint="Use a model and baseline whose result is not `worse`, or publish a new version.",
        )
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
    detail = f"{result.model}, {result.finding}{baseline}"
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


def require_for_default(connection: Connection, skill_id: str, number: int) -> None:
    this = catalog.VERSIONS.where(versions.c.skill_id == skill_id, versions.c.number == number)
    if row := connection.execute(this.where(~MAY_BE_DEFAULT)).first():
        version = catalog.as_version(connection, ANONYMOUS, row)
        results = of_version(connection, ANONYMOUS, version)
        raise wire.eval_required(version.pin, results[0] if results else None)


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


def _supersedes(new: wire.NewEvaluation, old: wire.NewEvaluation) -> bool:
    """A flawed result never replaces a sound one, and only a regression replaces a regression."""
    kind = attrgetter("model", "baseline_digest", "flaw")
    return kind(new) == kind(old) and (new.is_regression or not old.is_regression)
