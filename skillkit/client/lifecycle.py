"""A version's life in a registry: its evals, review, promotion, withdrawal and audit log."""

from collections.abc import Iterator, Sequence
from typing import Literal

from skillkit import wire
from skillkit.bundle import parse_reference
from skillkit.client.registry import RegistryClient, version_path
from skillkit.client.replies import UnsupportedError
from skillkit.errors import BadReferenceError
from skillkit.wire.review import QueueName


def exact(client: RegistryClient, ref: str) -> wire.Version:
    return all_exact(client, [ref])[0]


def all_exact(client: RegistryClient, refs: Sequence[str]) -> list[wire.Version]:
    """Return the versions that `refs` pin, so that no decision falls on a moving reference."""
    for ref in refs:
        if not parse_reference(ref).pinned:
            name = ref.strip().partition("@")[0]
            raise BadReferenceError(
                f"{ref!r} does not name one exact version",
                hint=f"Give a number or label, as in {name}@3. See them with: skillkit show {name}",
            )
    return client.locate(refs)


def preview_republication(client: RegistryClient, version: wire.Version) -> wire.Republication:
    """Return what publishing this version's content again would do."""
    if not client.supports("restoring"):
        return wire.Republication(restores=False)
    return client.call(wire.Republication, "GET", version_path(version, "republication"))


def deprecate(client: RegistryClient, skill_id: str, mark: wire.Deprecation) -> wire.Skill:
    """Mark a skill as deprecated. A mark that is `by_mirror` leaves a person's in place."""
    path = f"/v1/skills/{skill_id}/deprecation"
    return client.call(wire.Skill, "PUT", path, json=mark.model_dump())


def undeprecate(client: RegistryClient, skill_id: str) -> wire.Skill:
    return client.call(wire.Skill, "DELETE", f"/v1/skills/{skill_id}/deprecation")


def promote(client: RegistryClient, version: wire.Version) -> wire.Skill:
    body = {"default_version": version.version}
    return client.call(wire.Skill, "POST", f"/v1/skills/{version.skill_id}", json=body)


def mark(
    client: RegistryClient,
    version: wire.Version,
    action: Literal["yank", "quarantine"],
    reason: str | None,
) -> wire.Version:
    """Yank or quarantine a version or, without a reason, undo that."""
    path = version_path(version, action)
    if reason is None:
        return client.call(wire.Version, "DELETE", path)
    return client.call(wire.Version, "PUT", path, json={"reason": reason})


def approve(client: RegistryClient, version: wire.Version) -> wire.Version:
    """Approve a version. A rejection is overruled only if `version` shows it."""
    body = {"overrule": version.review == "rejected"}
    return client.call(wire.Version, "POST", version_path(version, "approve"), json=body)


def reject(client: RegistryClient, version: wire.Version, reason: str) -> wire.Version:
    path = version_path(version, "reject")
    return client.call(wire.Version, "POST", path, json={"reason": reason})


def decide(
    client: RegistryClient,
    verdict: wire.Verdict,
    versions: Sequence[wire.Version],
    reason: str = "",
) -> list[wire.Decision]:
    """Approve or reject exactly these versions. One that is refused does not stop the others."""
    decisions: list[wire.Decision] = []
    for start in range(0, len(versions), wire.MAX_DECISIONS_PER_REQUEST):
        ids = [each.id for each in versions[start : start + wire.MAX_DECISIONS_PER_REQUEST]]
        body = {"verdict": verdict, "versions": ids, "reason": reason}
        decisions += client.call(wire.Decisions, "POST", "/v1/reviews", json=body).data
    return decisions


def review_queue(
    client: RegistryClient,
    namespace: str | None,
    *,
    commit: str | None = None,
    state: QueueName = "pending",
    own: bool = False,
) -> list[wire.PendingVersion]:
    """Return the versions that wait for review, or the rejected ones, oldest first.

    `commit` may be shortened. `own` keeps the caller's, unless a newer version has followed.
    """
    if commit and not client.supports("origins"):  # It would ignore the filter.
        raise UnsupportedError(client.url, "origins, so it knows of no commits")
    shape = wire.Page[wire.PendingVersion]
    filters = {"namespace": namespace, "commit": commit, "state": state, "own": str(own).lower()}
    # An older registry ignores `state`.
    return [each for each in client.pages(shape, "/v1/reviews", **filters) if each.review == state]


def audit_log(client: RegistryClient, namespace: str | None) -> Iterator[wire.AuditEntry]:
    """Yield the audit log, newest first."""
    return client.pages(wire.Page[wire.AuditEntry], "/v1/audit", namespace=namespace, order="desc")


def predecessors_of(client: RegistryClient, version: wire.Version) -> list[wire.Version]:
    """Return the versions that users had before one. The first is the one to compare it with."""
    return client.call(wire.Predecessors, "GET", version_path(version, "predecessors")).data


def evaluations_of(client: RegistryClient, version: wire.Version) -> list[wire.Evaluation]:
    """Return a version's eval results, newest first, and none that is of other content."""
    held = client.call(wire.Evaluations, "GET", version_path(version, "evaluations"))
    return [each for each in held.data if each.digest == version.digest]


def attach_evaluation(
    client: RegistryClient, version: wire.Version, result: wire.NewEvaluation
) -> wire.Evaluation:
    client.require_support_for([result])
    path = version_path(version, "evaluations")
    return client.call(wire.Evaluation, "POST", path, json=result.model_dump(mode="json"))
