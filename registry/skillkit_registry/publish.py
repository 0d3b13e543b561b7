"""Turns an upload into a version. Every way of uploading ends here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, Protocol

from sqlalchemy import Connection

from skillkit import wire
from skillkit.bundle import is_prerelease
from skillkit.bundle.scan import Waiver
from skillkit.errors import ConflictError, RegistryError
from skillkit_registry.access import Caller
from skillkit_registry.archives import store_archive
from skillkit_registry.intake.inspection import Inspection
from skillkit_registry.registry import Registry
from skillkit_registry.store import (
    catalog,
    changes,
    ci_tokens,
    collections,
    deprecation,
    evaluations,
    gate,
    lifecycle,
    mirrors,
    namespaces,
    republishing,
    scopes,
)
from skillkit_registry.store.changes import VersionDraft


class Uploaded(Protocol):
    def inspect(self, waivers: Sequence[Waiver], *, trust_author: bool) -> Inspection:
        """Check the skill and write `archive`, or raise `BundleError`."""

    @property
    def archive(self) -> IO[bytes]:
        """Return the zip that is to be served."""


@dataclass(frozen=True)
class PublishTarget:
    """Where a bundle is published. By default that is the skill of its name, made if need be."""

    namespace: str
    skill_id: str | None = None
    """If it is set, the bundle must become a version of this skill."""
    must_be_new: bool = False
    """Whether to refuse to add a version to an existing skill."""
    mirror: wire.Mirror | None = None
    """The mirror that sends the bundle. Its waivers apply, and a label in use is no conflict."""
    take_over: bool = False
    """Whether the mirror may make a skill that came from elsewhere its own."""


def publish(
    registry: Registry,
    caller: Caller,
    upload: Uploaded,
    target: PublishTarget,
    *,
    default: bool | None,
    results: Sequence[wire.NewEvaluation] = (),
    origin: wire.Origin | None = None,
    notes: str | None = None,
) -> wire.Publication:
    """Store an upload, or find the version that already has its content.

    With `default=None`, the default moves to a release, and to all that a mirror sends.
    """
    caller.require("uploader", target.namespace)
    draft = replace(_draft(upload, target), origin=origin, notes=notes or None)
    for result in results:
        evaluations.require_content(result, draft.digest)
    by_itself = target.mirror is not None or is_release(draft.label)
    wants_default = by_itself if default is None else default
    with registry.database.read() as connection:  # Check first, so a refusal stores no blob.
        skill, version = _find_existing(connection, caller, draft, target)
        if version is None and (skill is None or wants_default):
            _require_eval(connection, caller, draft, skill, results)
        recorded_hashes = changes.archive_hashes(connection, draft.digest)

    # The blob goes first, so no row ever names a missing one, and outside the write lock.
    archive_sha256 = store_archive(registry.blobs, draft.digest, upload.archive)
    if recorded_hashes - {archive_sha256}:
        with registry.database.write() as connection:
            changes.record_archive_hash(connection, draft.digest, archive_sha256)

    with scopes.write(registry.database, caller, scopes.namespace(draft.namespace)) as connection:
        # `admin gc` removes blobs only while nobody else writes, so one that is here now will stay.
        if registry.blobs.info(draft.digest) is None:
            raise OSError(f"{draft.digest} was removed before its version was recorded")
        namespaces.ensure(connection, caller, draft.namespace)
        skill, version = _find_existing(connection, caller, draft, target)
        if skill and target.mirror:
            _follow_upstream(connection, caller, skill, target.mirror)
        created, restored = version is None, False
        ci_job = ci_tokens.job_of(connection, caller)
        if skill and version:  # A repeated upload is no error.
            for result in results:
                evaluations.add(connection, caller, version, result)
            restored = _republish(connection, caller, skill, version, target, wants_default)
            is_default = restored or (version.served and version.version == skill.default_version)
            if default and version.review != "pending" and not is_default:
                lifecycle.promote(connection, caller, version.require_served())
        else:
            skill_id = skill.id if skill else changes.add_skill(connection, draft)
            version = changes.add_version(
                connection,
                caller,
                skill_id,
                replace(draft, ci_job=ci_job),
                archive_sha256=archive_sha256,
                default=wants_default,
                results=results,
            )
        skill = catalog.get_skill(connection, caller, version.skill_id)
        version = version.model_copy(update={"deprecation": skill.deprecation})
        return wire.Publication(skill=skill, version=version, created=created, restored=restored)


def is_release(label: str | None) -> bool:
    return not (label and is_prerelease(label))


def _draft(upload: Uploaded, target: PublishTarget) -> VersionDraft:
    mirror = target.mirror
    waivers = mirrors.scan_waivers(mirror) if mirror else []
    # Upstream's authors are strangers, so their own waivers count for less.
    found = upload.inspect(waivers, trust_author=mirror is None)
    findings = tuple(wire.Finding(**each) for each in found.findings)
    facts: dict[str, Any] = {**vars(found), "findings": findings}
    return VersionDraft(
        namespace=target.namespace, mirror_id=mirror.id if mirror else None, **facts
    )


def _follow_upstream(
    connection: Connection, caller: Caller, skill: wire.Skill, mirror: wire.Mirror
) -> None:
    mirrors.claim(connection, caller, mirror, skill)
    if skill.deprecation and skill.deprecation.by_mirror:  # Upstream has brought it back.
        deprecation.undeprecate(connection, caller, skill)


def _republish(
    connection: Connection,
    caller: Caller,
    skill: wire.Skill,
    version: wire.Version,
    target: PublishTarget,
    wants_default: bool,
) -> bool:
    """Take content that the skill already has, and return whether it became the default."""
    if mirror := target.mirror:
        is_return = not mirrors.last_uploaded(connection, mirror, version)
    else:
        is_return = wants_default and republishing.is_superseded(connection, skill, version)
    if not (is_return and republishing.may_restore(connection, caller, version)):
        return False
    mirror_id = mirror.id if mirror else None
    return republishing.take_turn(
        connection, caller, skill, version, default=wants_default, mirror_id=mirror_id
    )


def _require_eval(
    connection: Connection,
    caller: Caller,
    draft: VersionDraft,
    skill: wire.Skill | None,
    results: Sequence[wire.NewEvaluation],
) -> None:
    namespace = namespaces.find_namespace(connection, caller, draft.namespace)
    if namespace and namespace.needs_eval:
        default = gate.default_of(connection, skill.id) if skill else None
        if refusal := namespace.upload_refusal(draft.name, wire.retained(results), default):
            raise refusal


def _find_existing(
    connection: Connection, caller: Caller, draft: VersionDraft, target: PublishTarget
) -> tuple[wire.Skill | None, wire.Version | None]:
    """Return the skill that `draft` joins and the version with its content, where they exist."""
    skill = _destination(connection, caller, draft, target)
    if skill is None:
        collections.require_unused_name(connection, draft.namespace, draft.name)
    elif target.mirror and not target.take_over:
        mirrors.require_own(target.mirror, skill)
    if skill and (existing := catalog.find_content(connection, caller, skill, draft.digest)):
        return skill, existing
    if skill and target.must_be_new:
        raise ConflictError(
            f"{catalog.full_name(skill)} already exists with other content, as {skill.id}",
            hint=f"Add a version with POST /v1/skills/{skill.id}/versions, or `skillkit publish`.",
        )
    if changes.edit_number(connection, draft) and not target.mirror:
        raise ConflictError(
            f"{draft.namespace}/{draft.name}@{draft.label} was already published "
            "with other content",
            hint="A label is never reused, even once deleted. "
            "Raise the version: skillkit version PATH patch",
        )
    return skill, None


def _destination(
    connection: Connection, caller: Caller, draft: VersionDraft, target: PublishTarget
) -> wire.Skill | None:
    if target.skill_id is None:
        return catalog.find_skill(connection, caller, draft.namespace, draft.name)
    skill = catalog.get_skill(connection, caller, target.skill_id)
    if skill.name != draft.name:
        raise RegistryError(
            f"the upload is named {draft.name!r}, but {skill.id} is {skill.name!r}",
            hint="A skill keeps its name. Correct SKILL.md, or upload it as a new skill.",
        )
    return skill
