"""A version's life in a registry: its evals, review, promotion, withdrawal and audit log."""

from collections.abc import Iterator
from typing import Literal

from skillkit import wire
from skillkit.bundle import parse_reference
from skillkit.client.registry import RegistryClient, version_path
from skillkit.errors import BadReferenceError


def exact(client: RegistryClient, ref: str) -> wire.Version:
    """Return the version that `ref` pins, so that no decision falls on a moving reference."""
    if not parse_reference(ref).pinned:
        name = ref.strip().partition("@")[0]
        raise BadReferenceError(
            f"{ref!r} does not name one exact version",
            hint=f"Give a number or label, as in {name}@3. See them with: skillkit show {name}",
        )
    return client.locate([ref])[0]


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
    return client.call(wire.Version, "POST", version_path(version, "approve"))


def reject(client: RegistryClient, version: wire.Version, reason: str) -> wire.Version:
    path = version_path(version, "reject")
    return client.call(wire.Version, "POST", path, json={"reason": reason})


def review_queue(client: RegistryClient, namespace: str | None) -> Iterator[wire.Version]:
    """Yield the versions that wait for review, oldest first."""
    return client.pages(wire.Page[wire.Version], "/v1/reviews", namespace=namespace)


def audit_log(client: RegistryClient, namespace: str | None) -> Iterator[wire.AuditEntry]:
    """Yield the audit log, newest first."""
    return client.pages(wire.Page[wire.AuditEntry], "/v1/audit", namespace=namespace, order="desc")


def evaluations_of(client: RegistryClient, version: wire.Version) -> list[wire.Evaluation]:
    """Return a version's eval results, newest first, and none that is of other content."""
    held = client.call(wire.Evaluations, "GET", version_path(version, "evaluations"))
    return [each for each in held.data if each.digest == version.digest]


def attach_evaluation(
    client: RegistryClient, version: wire.Version, result: wire.NewEvaluation
) -> wire.Evaluation:
    path = version_path(version, "evaluations")
    return client.call(wire.Evaluation, "POST", path, json=result.model_dump(mode="json"))
