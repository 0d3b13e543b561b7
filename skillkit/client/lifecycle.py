"""Promoting, yanking, quarantining and reviewing versions, and reading the audit log."""

from collections.abc import Iterator
from typing import Literal

from skillkit import wire
from skillkit.bundle import parse_reference
from skillkit.client.registry import RegistryClient, version_path
from skillkit.errors import BadReferenceError


def exact(client: RegistryClient, ref: str) -> wire.Version:
    """A decision must not fall on whatever a moving reference means at that moment."""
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
    """Without a reason, the action is undone."""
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
    """Oldest first."""
    return client.pages(wire.Page[wire.Version], "/v1/reviews", namespace=namespace)


def audit_log(client: RegistryClient, namespace: str | None) -> Iterator[wire.AuditEntry]:
    """Newest first."""
    return client.pages(wire.Page[wire.AuditEntry], "/v1/audit", namespace=namespace, order="desc")
