"""Adds and deletes skills and versions. Each function needs a `Database.write` connection."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, func, insert, select, update

from skillkit import wire
from skillkit.errors import ConflictError
from skillkit.wire.trust import CiJob
from skillkit_registry.access import Caller
from skillkit_registry.store import audit, catalog, embeddings, evaluations, gate, search_index
from skillkit_registry.store.schema import namespaces, skills, versions


@dataclass(frozen=True)
class VersionDraft:
    """A version that has no number yet."""

    namespace: str
    name: str
    description: str
    label: str | None
    digest: str
    size: int
    file_count: int
    excerpt: str
    metadata: dict[str, str]
    findings: tuple[wire.Finding, ...]
    origin: wire.Origin | None = None
    notes: str | None = None
    mirror_id: str | None = None
    ci_job: CiJob | None = None


def add_skill(connection: Connection, draft: VersionDraft) -> str:
    """Add a skill and return its ID. `add_version` must follow in the same transaction."""
    skill_id, number = _new_id("skill"), _next_number(connection, draft)
    now = int(time.time())
    connection.execute(
        insert(skills).values(
            id=skill_id,
            namespace=draft.namespace,
            name=draft.name,
            default_number=number,
            latest_number=number,
            mirror_id=draft.mirror_id,
            created_at=now,
            updated_at=now,
        )
    )
    return skill_id


def add_version(
    connection: Connection,
    caller: Caller,
    skill_id: str,
    draft: VersionDraft,
    *,
    archive_sha256: str,
    default: bool,
    results: Sequence[wire.NewEvaluation] = (),
) -> wire.Version:
    number = _next_number(connection, draft)
    needs_review = connection.scalar(
        select(namespaces.c.require_review).where(namespaces.c.name == draft.namespace)
    )
    connection.execute(
        insert(versions).values(
            skill_id=skill_id,
            number=number,
            id=_new_id("skillver"),
            label=draft.label,
            digest=draft.digest,
            description=draft.description,
            size=draft.size,
            file_count=draft.file_count,
            archive_sha256=archive_sha256,
            excerpt=draft.excerpt,
            metadata=draft.metadata,
            findings=[finding.model_dump() for finding in draft.findings],
            edit=edit_number(connection, draft),
            turn=next_turn(connection, skill_id),
            origin=draft.origin.model_dump() if draft.origin else None,
            ci_job=draft.ci_job.model_dump() if draft.ci_job else None,
            notes=draft.notes,
            mirror_id=draft.mirror_id,
            review="pending" if needs_review else "approved",
            wants_default=default,
            publisher_pk=caller.require_user().pk,
            created_at=int(time.time()),
        )
    )
    skill = catalog.get_skill(connection, caller, skill_id)
    version = catalog.get_version(connection, caller, skill, number)
    for result in results:
        evaluations.add(connection, caller, version, result)
    moved = "" if needs_review else update_pointers(connection, version)
    detail = f"{draft.digest}, {moved}" if moved else draft.digest
    record(connection, caller, "version.publish", version, detail)
    return version


def edit_number(connection: Connection, draft: VersionDraft) -> int:
    """Return 0 if the draft's label is its own, and otherwise its place among that label's edits.

    Deleted versions count, so a label never comes to name other content.
    """
    if draft.label is None:
        return 0
    query = (
        select(*versions.c["digest", "edit"])
        .join(skills)
        .where(skills.c.namespace == draft.namespace, skills.c.name == draft.name)
        .where(versions.c.label == draft.label)
    )
    edits: dict[str, int] = {row.digest: row.edit for row in connection.execute(query)}
    return edits.get(draft.digest, len(edits))


def next_turn(connection: Connection, skill_id: str) -> int:
    last = select(func.max(catalog.TURN)).where(versions.c.skill_id == skill_id)
    return (connection.scalar(last) or 0) + 1


def update_pointers(connection: Connection, version: wire.Version) -> str:
    """Move the skill's default and latest for a version that has just been approved.

    Return a note for the audit log if the default was replaced, and otherwise "".
    """
    number = int(version.version)
    this = select(versions.c.wants_default, catalog.TURN).where(versions.c.id == version.id)
    wanted, turn = connection.execute(this).one()
    current = connection.execute(
        select(*versions.c["number", "review"], catalog.TURN.label("turn"))
        .join(skills)
        .where(skills.c.id == version.skill_id, versions.c.number == skills.c.default_number)
    ).one()
    # Approving an old submission late must not roll back a newer default.
    first = current.review != "approved" or current.number == number
    replaces = not first and wanted and turn > current.turn
    if first or replaces:
        set_default(connection, version.skill_id, number)
    refresh_latest(connection, version.skill_id)
    return f"replaces {current.number} as the default" if replaces else ""


def set_default(connection: Connection, skill_id: str, number: int) -> None:
    """Make a version the default. Every way of doing so for a served version ends here."""
    if refusal := gate.refusal(connection, skill_id, number):
        raise refusal
    _update_skill(connection, skill_id, default_number=number, approved=True)
    its_own = update(versions).where(versions.c.skill_id == skill_id)
    this = its_own.where(versions.c.number == number)
    connection.execute(this.values(wants_default=True, as_default="kept"))
    # Going back undoes the later defaults, so that no yank brings one of them back.
    undone = its_own.where(versions.c.number > number, versions.c.as_default == "kept")
    connection.execute(undone.values(as_default="rolled_back"))
    reindex(connection, skill_id)


def reindex(connection: Connection, skill_id: str) -> None:
    embeddings.mark_stale(connection, skill_id)
    search_index.update(connection, skill_id)


def refresh_latest(connection: Connection, skill_id: str) -> None:
    """Point `latest` at the last published of the versions in use, or else at the default.

    The skill's `updated_at` follows the same versions, and otherwise is its creation.
    """
    in_use = (versions.c.skill_id == skill_id) & versions.c.deleted_at.is_(None) & catalog.IN_USE
    newest = select(versions.c.number).where(in_use).order_by(catalog.TURN.desc()).limit(1)
    published_at = select(func.max(versions.c.created_at)).where(in_use)
    _update_skill(
        connection,
        skill_id,
        latest_number=func.coalesce(newest.scalar_subquery(), skills.c.default_number),
        updated_at=func.coalesce(published_at.scalar_subquery(), skills.c.created_at),
    )


def archive_hashes(connection: Connection, digest: str) -> set[str]:
    """Return the hashes that the versions with this content have on record for its zip."""
    live = (versions.c.digest == digest) & versions.c.deleted_at.is_(None)
    return set(connection.scalars(select(versions.c.archive_sha256).where(live)))


def record_archive_hash(connection: Connection, digest: str, archive_sha256: str) -> None:
    """Record a zip's hash in every namespace, so the write must have no scope.

    A lost blob that is published again may be compressed differently.
    """
    stale = (versions.c.digest == digest) & (versions.c.archive_sha256 != archive_sha256)
    live = versions.c.deleted_at.is_(None)
    connection.execute(update(versions).where(stale, live).values(archive_sha256=archive_sha256))


def delete_skill(connection: Connection, caller: Caller, skill: wire.Skill) -> None:
    live = (versions.c.skill_id == skill.id) & versions.c.deleted_at.is_(None)
    blocked = select(versions.c.id).where(live, versions.c.quarantined.is_not(None)).limit(1)
    _require_deleter(caller, skill, quarantined=connection.scalar(blocked) is not None)
    now = int(time.time())
    connection.execute(update(versions).where(live).values(deleted_at=now))
    _update_skill(connection, skill.id, deleted_at=now)
    reindex(connection, skill.id)
    name = catalog.full_name(skill)
    audit.record(connection, caller, "skill.delete", name, namespace=skill.namespace)


def delete_version(
    connection: Connection, caller: Caller, skill: wire.Skill, version: wire.Version
) -> None:
    """Delete a version, and its skill too if it has no other."""
    _require_deleter(caller, skill, quarantined=version.quarantined is not None)
    newest_other = connection.scalar(
        select(func.max(versions.c.number)).where(
            versions.c.skill_id == skill.id,
            versions.c.id != version.id,
            versions.c.deleted_at.is_(None),
        )
    )
    if newest_other is None:
        delete_skill(connection, caller, skill)
        return
    if version.version == skill.default_version:
        if version.review == "approved":
            raise ConflictError(
                f"version {version.version} is the default of {catalog.full_name(skill)}",
                hint=f"Choose another first: skillkit promote {catalog.full_name(skill)}@VERSION, "
                f"or POST /v1/skills/{skill.id} with `default_version`.",
            )
        # Nothing is approved yet, so the default only lends the skill its description.
        _update_skill(connection, skill.id, default_number=newest_other)
    this = versions.c.id == version.id
    connection.execute(update(versions).where(this).values(deleted_at=int(time.time())))
    refresh_latest(connection, skill.id)
    record(connection, caller, "version.delete", version)


def record(
    connection: Connection, caller: Caller, action: str, version: wire.Version, detail: str = ""
) -> None:
    audit.record(
        connection, caller, action, version.pin, namespace=version.namespace, detail=detail
    )


def _require_deleter(caller: Caller, skill: wire.Skill, *, quarantined: bool) -> None:
    # Otherwise a publisher could lift a quarantine by deleting and publishing again.
    caller.require("admin" if quarantined else "publisher", skill.namespace)


def _next_number(connection: Connection, draft: VersionDraft) -> int:
    """Return the next version number. Deleted skills count, as clients cache `name@3` for good."""
    highest = select(func.max(versions.c.number)).where(versions.c.skill_id == skills.c.id)
    ever = select(func.max(highest.scalar_subquery())).where(
        skills.c.namespace == draft.namespace, skills.c.name == draft.name
    )
    return (connection.scalar(ever) or 0) + 1


def _update_skill(connection: Connection, skill_id: str, **values: object) -> None:
    connection.execute(update(skills).where(skills.c.id == skill_id).values(values))


def _new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"
