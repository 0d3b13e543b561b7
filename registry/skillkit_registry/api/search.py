"""`GET /v1/search`."""

from typing import Annotated

from fastapi import Query

from skillkit import wire
from skillkit_registry.api.guard import ThisCaller, ThisRegistry, guarded_router
from skillkit_registry.store import search

router = guarded_router()


@router.get("/search")
def search_skills(
    registry: ThisRegistry,
    caller: ThisCaller,
    *,
    q: Annotated[str, Query(description="Plain words. A result has all of them.")],
    namespace: str | None = None,
    after: Annotated[str | None, Query(description="The `id` of the last item seen.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 20,
) -> wire.Page[wire.Skill]:
    with registry.database.read() as connection:
        return search.find(connection, caller, q, namespace=namespace, after=after, limit=limit)
