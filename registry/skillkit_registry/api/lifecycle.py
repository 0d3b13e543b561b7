"""The routes for a version's life, a skill's deprecation and the audit log."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from skillkit import wire
from skillkit.bundle import parse_reference
from skillkit_registry.access import Caller
from skillkit_registry.api.download import download
from skillkit_registry.api.guard import (
    RequestBody,
    ThisCaller,
    ThisRegistry,
    guarded_router,
    look_up,
)
from skillkit_registry.api.skills import SkillListing
from skillkit_registry.publish import is_release
from skillkit_registry.resolve import skill_of, version_of
from skillkit_registry.store import (
    audit,
    catalog,
    deprecation,
    evaluations,
    gate,
    lifecycle,
    predecessors,
    republishing,
    scopes,
    signatures,
)

router = guarded_router()

VERSION = "/skills/{skill_id}/versions/{number}"


class Reason(BaseModel):
    reason: str


class Approval(BaseModel):
    overrule: bool = Field(default=True, description="If false, a rejected version is refused.")


class Rejection(BaseModel):
    reason: str = ""


class DeprecationRequest(RequestBody):
    reason: str = ""
    successor: str | None = None
    by_mirror: bool = False


# FastAPI warns about a body model whose build is deferred.
class SignatureRequest(wire.NewSignature):
    model_config = ConfigDict(defer_build=False)


class EvaluationRequest(wire.NewEvaluation):
    model_config = ConfigDict(defer_build=False)


class VersionTransaction:
    """A write transaction on the version that the request's path names."""

    def __init__(
        self, registry: ThisRegistry, caller: ThisCaller, skill_id: str, number: str
    ) -> None:
        self._database, self._caller = registry.database, caller
        self._path = (skill_id, number)

    @contextmanager
    def begin(self) -> Iterator[tuple[Connection, Caller, wire.Version]]:
        scope = scopes.of_skill(self._database, self._caller, self._path[0])
        with scopes.write(self._database, self._caller, scope) as connection:
            yield connection, self._caller, version_of(connection, self._caller, *self._path)


ThisTransaction = Annotated[VersionTransaction, Depends()]


@router.put(f"{VERSION}/yank")
def yank(transaction: ThisTransaction, body: Reason) -> wire.Version:
    with transaction.begin() as subject:
        return lifecycle.yank(*subject, body.reason)


@router.delete(f"{VERSION}/yank")
def undo_yank(transaction: ThisTransaction) -> wire.Version:
    with transaction.begin() as subject:
        return lifecycle.yank(*subject, None)


@router.put(f"{VERSION}/quarantine")
def quarantine(transaction: ThisTransaction, body: Reason) -> wire.Version:
    with transaction.begin() as subject:
        return lifecycle.quarantine(*subject, body.reason)


@router.delete(f"{VERSION}/quarantine")
def undo_quarantine(transaction: ThisTransaction) -> wire.Version:
    with transaction.begin() as subject:
        return lifecycle.quarantine(*subject, None)


@router.post(f"{VERSION}/approve")
def approve(transaction: ThisTransaction, body: Approval | None = None) -> wire.Version:
    with transaction.begin() as subject:
        return lifecycle.approve(*subject, overrule=(body or Approval()).overrule)


@router.post(f"{VERSION}/reject")
def reject(transaction: ThisTransaction, body: Rejection | None = None) -> wire.Version:
    with transaction.begin() as subject:
        return lifecycle.reject(*subject, body.reason if body else "")


@router.post(f"{VERSION}/signatures")
def add_signature(transaction: ThisTransaction, body: SignatureRequest) -> wire.Signature:
    with transaction.begin() as subject:
        return signatures.add(*subject, body.signature)


@router.get(f"{VERSION}/signatures")
def list_signatures(
    registry: ThisRegistry, caller: ThisCaller, skill_id: str, number: str
) -> wire.Signatures:
    with registry.database.read() as connection:
        version = version_of(connection, caller, skill_id, number)
        return wire.Signatures(data=signatures.of_version(connection, version))


@router.post(f"{VERSION}/evaluations")
def add_evaluation(transaction: ThisTransaction, body: EvaluationRequest) -> wire.Evaluation:
    with transaction.begin() as subject:
        return evaluations.add(*subject, body)


@router.get(f"{VERSION}/evaluations")
def list_evaluations(
    registry: ThisRegistry, caller: ThisCaller, skill_id: str, number: str
) -> wire.Evaluations:
    with registry.database.read() as connection:
        version = version_of(connection, caller, skill_id, number)
        return wire.Evaluations(data=evaluations.of_version(connection, caller, version))


@router.get(f"{VERSION}/predecessors")
def list_predecessors(
    registry: ThisRegistry, caller: ThisCaller, skill_id: str, number: str
) -> wire.Predecessors:
    """List the versions that users had before this one."""
    with registry.database.read() as connection:
        version = version_of(connection, caller, skill_id, number)
        return wire.Predecessors(data=predecessors.of_version(connection, caller, version))


@router.get(f"{VERSION}/inspect")
async def inspect_version(request: Request, skill_id: str, number: str) -> Response:
    """Download a version that may not be served. The caller must be able to decide on it."""
    version = await look_up(request, version_of, skill_id, number)
    return await download(request, version, inspect=True)


@router.get(f"{VERSION}/republication")
def preview_republication(
    registry: ThisRegistry, caller: ThisCaller, skill_id: str, number: str
) -> wire.Republication:
    """Say what `POST /v1/publish` would do with this version's content."""
    with registry.database.read() as connection:
        skill = catalog.get_skill(connection, caller, skill_id)
        version = version_of(connection, caller, skill_id, number)
        returns = republishing.is_superseded(connection, skill, version) and is_release(
            version.label
        )
        allowed = republishing.may_restore(connection, caller, version)
        return wire.Republication(
            restores=returns and allowed,
            needs_publisher=returns and not allowed,
            is_rollback=gate.is_rollback(connection, version),
        )


@router.put("/skills/{skill_id}/deprecation")
def deprecate(
    registry: ThisRegistry, caller: ThisCaller, skill_id: str, body: DeprecationRequest
) -> wire.Skill:
    named = None if body.successor is None else parse_reference(body.successor)
    with registry.database.read() as connection:
        home = catalog.get_skill(connection, caller, skill_id).namespace
        crosses = named is not None and skill_of(connection, caller, named).namespace != home
    caller.require("publisher", home)
    # Under two locks, two skills could each become the other's successor.
    scope = None if crosses else scopes.namespace(home)
    with scopes.write(registry.database, caller, scope) as connection:
        return deprecation.deprecate(
            connection,
            caller,
            catalog.get_skill(connection, caller, skill_id),
            reason=body.reason,
            successor=skill_of(connection, caller, named) if named else None,
            by_mirror=body.by_mirror,
        )


@router.delete("/skills/{skill_id}/deprecation")
def undo_deprecation(registry: ThisRegistry, caller: ThisCaller, skill_id: str) -> wire.Skill:
    scope = scopes.of_skill(registry.database, caller, skill_id)
    with scopes.write(registry.database, caller, scope) as connection:
        skill = catalog.get_skill(connection, caller, skill_id)
        return deprecation.undeprecate(connection, caller, skill)


@router.get("/audit")
def list_audit_entries(
    registry: ThisRegistry, caller: ThisCaller, listing: Annotated[SkillListing, Query()]
) -> wire.Page[wire.AuditEntry]:
    with registry.database.read() as connection:
        return audit.list_entries(connection, caller, listing, listing.namespace)
