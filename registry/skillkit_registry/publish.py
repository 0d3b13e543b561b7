"""Turns a bundle into a version. Every way of uploading ends here."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from skillkit import wire
from skillkit.bundle import Bundle, is_prerelease, validate
from skillkit.bundle.scan import scan
from skillkit.errors import ConflictError, RegistryError
from skillkit_registry.access import Caller
from skillkit_registry.archives import store_bundle
from skillkit_registry.registry import Registry
from skillkit_registry.store import catalog, changes, evaluations, lifecycle, namespaces
from skillkit_registry.store.changes import VersionDraft

SEARCHED_CHARS = 8192
MAX_FINDINGS = 200


@dataclass(frozen=True)
class PublishTarget:
    """Where a bundle is published. By default that is the skill of its name, made if need be."""

    namespace: str
    skill_id: str | None = None
    """If it is set, the bundle must become a version of this skill."""
    must_be_new: bool = False
    """Whether to refuse to add a version to an existing skill."""


def publish(
    registry: Registry,
    caller: Caller,
    bundle: Bundle,
    target: PublishTarget,
    *,
    default: bool | None,
    evaluation: wire.NewEvaluation | None = None,
) -> wire.Publication:
    """Store `bundle`, or find the version that already has its content.

    With `default=None`, the default moves to a new version that is not a prerelease.
    """
    caller.require("publisher", target.namespace)
    draft = _draft(bundle, target.namespace)
    if evaluation:
        evaluations.require_content(evaluation, draft.digest)
    is_release = not (draft.label and is_prerelease(draft.label))
    wants_default = is_release if default is None else default
    with registry.database.read() as connection:  # Check first, so a refusal stores no blob.
        skill, version = _find_existing(connection, caller, draft, target)
        if version is None and (skill is None or wants_default):
            _require_eval(connection, caller, draft, evaluation, first=skill is None)

    # The blob goes first, so no row ever names a missing one, and outside the write lock.
    archive_sha256 = store_bundle(registry.blobs, bundle, draft.name)

    with registry.database.write() as connection:
        # `admin gc` removes blobs only as the writer, so one that is here now will stay.
        if registry.blobs.info(draft.digest) is None:
            raise OSError(f"{draft.digest} was removed before its version was recorded")
        namespaces.ensure(connection, caller, draft.namespace)
        changes.record_archive_hash(connection, draft.digest, archive_sha256)
        skill, version = _find_existing(connection, caller, draft, target)
        created = version is None
        if version is None:
            skill_id = skill.id if skill else changes.add_skill(connection, draft)
            version = changes.add_version(
                connection,
                caller,
                skill_id,
                draft,
                archive_sha256=archive_sha256,
                default=wants_default,
                evaluation=evaluation,
            )
        else:  # A repeated upload is no error.
            if evaluation:
                evaluations.add(connection, caller, version, evaluation)
            if default and version.review != "pending":
                lifecycle.promote(connection, caller, version)
        skill = catalog.get_skill(connection, caller, version.skill_id)
        return wire.Publication(skill=skill, version=version, created=created)


def _draft(bundle: Bundle, namespace: str) -> VersionDraft:
    scanned = scan(bundle)
    scanned.require_safe()  # Scan first, since a validation message may quote a secret.
    report = validate(bundle)
    skill = report.require_valid()
    # A reviewer must see what the author has waived.
    waived = [
        replace(each.finding, message=f"{each.finding.message} (waived: {each.reason})")
        for each in scanned.waived
    ]
    return VersionDraft(
        namespace=namespace,
        name=skill.name,
        description=skill.description,
        label=skill.version,
        digest=bundle.digest,
        size=bundle.size,
        file_count=len(bundle.files),
        excerpt=skill.body[:SEARCHED_CHARS].replace("\0", " "),
        metadata=dict(skill.metadata),
        findings=(*waived, *scanned.warnings, *report.warnings)[:MAX_FINDINGS],
    )


def _require_eval(
    connection: Connection,
    caller: Caller,
    draft: VersionDraft,
    evaluation: wire.NewEvaluation | None,
    *,
    first: bool,
) -> None:
    if namespace := namespaces.find_namespace(connection, caller, draft.namespace):
        namespace.require_eval_for_default(draft.name, evaluation, first=first)


def _find_existing(
    connection: Connection, caller: Caller, draft: VersionDraft, target: PublishTarget
) -> tuple[wire.Skill | None, wire.Version | None]:
    """Return the skill that `draft` joins and the version with its content, where they exist."""
    skill = _destination(connection, caller, draft, target)
    if skill and (existing := catalog.find_content(connection, caller, skill, draft.digest)):
        return skill, existing
    if skill and target.must_be_new:
        raise ConflictError(
            f"{catalog.full_name(skill)} already exists with other content, as {skill.id}",
            hint=f"Add a version with POST /v1/skills/{skill.id}/versions, or `skillkit publish`.",
        )
    if draft.label:
        holder = catalog.label_digest(connection, draft.namespace, draft.name, draft.label)
        if holder not in (None, draft.digest):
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
