"""Yanking, quarantine, review, signatures, eval results and the audit log."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection

from skillkit import wire
from skillkit_registry.access import Caller
from skillkit_registry.api.download import download
from skillkit_registry.api.guard import ThisCaller, ThisRegistry, guarded_router
from skillkit_registry.api.skills import SkillListing
from skillkit_registry.resolve import version_of
from skillkit_registry.store import audit, evaluations, lifecycle, signatures

router = guarded_router()

VERSION = "/skills/{skill_id}/versions/{number}"


class Reason(BaseModel):
    reason: str


class Rejection(BaseModel):
    reason: str = ""


# FastAPI warns about a body model whose build is deferred.
class SignatureRequest(wire.NewSignature):
    model_config = ConfigDict(defer_build=False)


class EvaluationRequest(wire.NewEvaluation):
    model_config = ConfigDict(defer_build=False)


class Change:
    """The version that a path names, to be read and changed in one transaction."""

    def __init__(
        self, registry: ThisRegistry, caller: ThisCaller, skill_id: str, number: str
    ) -> None:
        self._database, self._caller = registry.database, caller
        self._path = (skill_id, number)

    @contextmanager
    def begin(self) -> Iterator[tuple[Connection, Caller, wire.Version]]:
        with self._database.write() as connection:
            yield connection, self._caller, version_of(connection, self._caller, *self._path)


ThisChange = Annotated[Change, Depends()]


@router.put(f"{VERSION}/yank")
def yank(change: ThisChange, body: Reason) -> wire.Version:
    with change.begin() as subject:
        return lifecycle.yank(*subject, body.reason)


@router.delete(f"{VERSION}/yank")
def undo_yank(change: ThisChange) -> wire.Version:
    with change.begin() as subject:
        return lifecycle.yank(*subject, None)


@router.put(f"{VERSION}/quarantine")
def quarantine(change: ThisChange, body: Reason) -> wire.Version:
    with change.begin() as subject:
        return lifecycle.quarantine(*subject, body.reason)


@router.delete(f"{VERSION}/quarantine")
def undo_quarantine(change: ThisChange) -> wire.Version:
    with change.begin() as subject:
        return lifecycle.quarantine(*subject, None)


@router.post(f"{VERSION}/approve")
def approve(change: ThisChange) -> wire.Version:
    with change.begin() as subject:
        return lifecycle.approve(*subject)


@router.post(f"{VERSION}/reject")
def reject(change: ThisChange, body: Rejection | None = None) -> wire.Version:
    with change.begin() as subject:
        return lifecycle.reject(*subject, body.reason if body else "")


@router.post(f"{VERSION}/signatures")
def add_signature(change: ThisChange, body: SignatureRequest) -> wire.Signature:
    with change.begin() as subject:
        return signatures.add(*subject, body.signature)


@router.get(f"{VERSION}/signatures")
def list_signatures(
    registry: ThisRegistry, caller: ThisCaller, skill_id: str, number: str
) -> wire.Signatures:
    with registry.database.read() as connection:
        version = version_of(connection, caller, skill_id, number)
        return wire.Signatures(data=signatures.of_version(connection, version))


@router.post(f"{VERSION}/evaluations")
def add_evaluation(change: ThisChange, body: EvaluationRequest) -> wire.Evaluation:
    with change.begin() as subject:
        return evaluations.add(*subject, body)


@router.get(f"{VERSION}/evaluations")
def list_evaluations(
    registry: ThisRegistry, caller: ThisCaller, skill_id: str, number: str
) -> wire.Evaluations:
    with registry.database.read() as connection:
        version = version_of(connection, caller, skill_id, number)
        return wire.Evaluations(data=evaluations.of_version(connection, version))


@router.get(f"{VERSION}/inspect")
def inspect_version(
    request: Request, registry: ThisRegistry, caller: ThisCaller, skill_id: str, number: str
) -> Response:
    """The zip, even of a version that is not served, for whoever can decide on it."""
    with registry.database.read() as connection:
        version = version_of(connection, caller, skill_id, number)
    return download(request, registry, caller, version, inspect=True)


@router.get("/reviews")
def list_reviews(
    registry: ThisRegistry, caller: ThisCaller, listing: Annotated[SkillListing, Query()]
) -> wire.Page[wire.Version]:
    with registry.database.read() as connection:
        return lifecycle.review_queue(connection, caller, listing, namespace=listing.namespace)


@router.get("/audit")
def list_audit_entries(
    registry: ThisRegistry, caller: ThisCaller, listing: Annotated[SkillListing, Query()]
) -> wire.Page[wire.AuditEntry]:
    with registry.database.read() as connection:
        return audit.list_entries(connection, caller, listing, listing.namespace)
