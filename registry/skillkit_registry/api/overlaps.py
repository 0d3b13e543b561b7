"""The route that names the skills that already do a job."""

from pydantic import Field

from skillkit import wire
from skillkit_registry.api.guard import RequestBody, ThisCaller, ThisRegistry, guarded_router
from skillkit_registry.store import catalog, overlap

router = guarded_router()


class OverlapRequest(RequestBody):
    skills: list[wire.OverlapQuery] = Field(max_length=wire.MAX_OVERLAP_QUERIES)


@router.post("/overlaps")
def find_overlaps(
    registry: ThisRegistry, caller: ThisCaller, body: OverlapRequest
) -> wire.OverlapReply:
    """Name the skills that do the same job as each of these. It changes nothing."""
    with registry.database.read() as connection:
        found = overlap.find(connection, caller, body.skills)
    return wire.OverlapReply(data=[list(map(catalog.full_name, each)) for each in found])
