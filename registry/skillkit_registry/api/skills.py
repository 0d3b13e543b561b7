"""OpenAI's Skills API."""

from typing import Annotated

from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, StrictInt

from skillkit import wire
from skillkit.errors import IntegrityError
from skillkit_registry.api.guard import Caller, ThisRegistry, guarded_router
from skillkit_registry.api.upload import Uploaded
from skillkit_registry.blobs import BlobStore
from skillkit_registry.publish import Target, publish
from skillkit_registry.resolve import numbered
from skillkit_registry.store import catalog, changes
from skillkit_registry.store.paging import Paging

router = guarded_router()


class SkillListing(Paging):
    namespace: wire.Name | None = None


class SkillUpdate(BaseModel):
    default_version: str | StrictInt


@router.post("/skills")
def create_skill(registry: ThisRegistry, caller: Caller, upload: Uploaded) -> wire.Skill:
    target = Target(upload.options.namespace, must_be_new=True)
    return publish(registry, upload.bundle(), target, publisher=caller, default=False).skill


@router.get("/skills")
def list_skills(
    registry: ThisRegistry, listing: Annotated[SkillListing, Query()]
) -> wire.Page[wire.Skill]:
    with registry.database.read() as connection:
        return catalog.list_skills(connection, listing, namespace=listing.namespace)


@router.get("/skills/{skill_id}")
def get_skill(registry: ThisRegistry, skill_id: str) -> wire.Skill:
    with registry.database.read() as connection:
        return catalog.get_skill(connection, skill_id)


@router.post("/skills/{skill_id}")
def update_skill(registry: ThisRegistry, skill_id: str, update: SkillUpdate) -> wire.Skill:
    with registry.database.write() as connection:
        skill = catalog.get_skill(connection, skill_id)
        changes.set_default(connection, numbered(connection, skill, str(update.default_version)))
        return catalog.get_skill(connection, skill_id)


@router.delete("/skills/{skill_id}")
def delete_skill(registry: ThisRegistry, skill_id: str) -> wire.DeletedSkill:
    with registry.database.write() as connection:
        changes.delete_skill(connection, catalog.get_skill(connection, skill_id))
    return wire.DeletedSkill(id=skill_id)


@router.get("/skills/{skill_id}/content")
def download_default(registry: ThisRegistry, skill_id: str) -> StreamingResponse:
    with registry.database.read() as connection:
        skill = catalog.get_skill(connection, skill_id)
        version = catalog.get_version(connection, skill, int(skill.default_version))
    return _download(registry.blobs, version)


@router.post("/skills/{skill_id}/versions")
def create_version(
    registry: ThisRegistry, caller: Caller, skill_id: str, upload: Uploaded
) -> wire.Version:
    target = Target(get_skill(registry, skill_id).namespace, skill_id=skill_id)
    default = bool(upload.options.default)
    return publish(registry, upload.bundle(), target, publisher=caller, default=default).version


@router.get("/skills/{skill_id}/versions")
def list_versions(
    registry: ThisRegistry, skill_id: str, paging: Annotated[Paging, Query()]
) -> wire.Page[wire.Version]:
    with registry.database.read() as connection:
        return catalog.list_versions(connection, catalog.get_skill(connection, skill_id), paging)


@router.get("/skills/{skill_id}/versions/{number}")
def get_version(registry: ThisRegistry, skill_id: str, number: str) -> wire.Version:
    with registry.database.read() as connection:
        return numbered(connection, catalog.get_skill(connection, skill_id), number)


@router.delete("/skills/{skill_id}/versions/{number}")
def delete_version(registry: ThisRegistry, skill_id: str, number: str) -> wire.DeletedVersion:
    with registry.database.write() as connection:
        skill = catalog.get_skill(connection, skill_id)
        version = numbered(connection, skill, number)
        changes.delete_version(connection, skill, version)
    return wire.DeletedVersion(id=version.id, version=version.version)


@router.get("/skills/{skill_id}/versions/{number}/content")
def download_version(registry: ThisRegistry, skill_id: str, number: str) -> StreamingResponse:
    return _download(registry.blobs, get_version(registry, skill_id, number))


def _download(blobs: BlobStore, version: wire.Version) -> StreamingResponse:
    blob = blobs.get(version.digest)
    if blob is None:
        raise IntegrityError(
            f"the registry has lost the files of {version.name}@{version.version}",
            hint="Publish the same content again, or restore the registry's `blobs` folder.",
        )
    headers = {
        "content-length": str(blob.size),
        "content-disposition": f'attachment; filename="{version.name}-{version.version}.zip"',
    }
    return StreamingResponse(blob.chunks, headers=headers, media_type="application/zip")
