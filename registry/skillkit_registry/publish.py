"""Turns a bundle into a version. Every way of uploading ends here."""

import tempfile
from dataclasses import dataclass

from sqlalchemy import Connection

from skillkit import wire
from skillkit.bundle import Bundle, is_prerelease, validate, write_zip
from skillkit.bundle.scan import scan
from skillkit.errors import ConflictError, RegistryError
from skillkit_registry.registry import Registry
from skillkit_registry.store import catalog, changes
from skillkit_registry.store.accounts import User
from skillkit_registry.store.changes import Draft


@dataclass(frozen=True)
class Target:
    """Where a bundle is to go. By default: to the skill of its name, which is made if need be."""

    namespace: str
    skill_id: str | None = None
    """Only to this skill."""
    must_be_new: bool = False
    """Never as a further version of a skill."""


def publish(
    registry: Registry, bundle: Bundle, target: Target, *, publisher: User, default: bool | None
) -> wire.Publication:
    """Store `bundle`, or find the version that already has its content.

    With `default=None`, the default moves to a new version that is not a prerelease.
    """
    scan(bundle).require_safe()  # First, since a validation message may quote a secret.
    skill = validate(bundle).require_valid()
    draft = Draft(
        namespace=target.namespace,
        name=skill.name,
        description=skill.description,
        label=skill.version,
        digest=bundle.digest,
        size=bundle.size,
        file_count=len(bundle.files),
        publisher=publisher,
    )
    with registry.database.read() as connection:
        _place(connection, draft, target)  # So that a refusal leaves no blob behind.

    # The blob goes first, so no row ever names a missing one, and outside the write lock.
    with tempfile.TemporaryFile() as archive:
        write_zip(bundle, archive, folder=skill.name)
        archive.seek(0)
        registry.blobs.put(draft.digest, archive)

    with registry.database.write() as connection:
        return _record(connection, draft, target, default)


def _record(
    connection: Connection, draft: Draft, target: Target, default: bool | None
) -> wire.Publication:
    skill, existing = _place(connection, draft, target)
    if existing:
        version = existing
    elif skill:
        version = changes.add_version(connection, skill.id, draft)
    else:
        version = changes.add_skill(connection, draft)
    if default is None:
        default = not existing and not (draft.label and is_prerelease(draft.label))
    if default:
        changes.set_default(connection, version)
    return wire.Publication(
        skill=catalog.get_skill(connection, version.skill_id), version=version, created=not existing
    )


def _place(
    connection: Connection, draft: Draft, target: Target
) -> tuple[wire.Skill | None, wire.Version | None]:
    """The skill that `draft` joins and the version with its content, as far as they exist."""
    skill = _destination(connection, draft, target)
    if skill and (existing := catalog.find_content(connection, skill, draft.digest)):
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


def _destination(connection: Connection, draft: Draft, target: Target) -> wire.Skill | None:
    if target.skill_id is None:
        return catalog.find_skill(connection, draft.namespace, draft.name)
    skill = catalog.get_skill(connection, target.skill_id)
    if skill.name != draft.name:
        raise RegistryError(
            f"the upload is named {draft.name!r}, but {skill.id} is {skill.name!r}",
            hint="A skill keeps its name. Correct SKILL.md, or upload it as a new skill.",
        )
    return skill
