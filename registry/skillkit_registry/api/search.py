"""`GET /v1/search`."""

from typing import Annotated

from fastapi import Query

from skillkit import wire
from skillkit_registry.api.guard import ThisCaller, ThisRegistry, guarded_router
from skillkit_registry.store import namespaces, search

router = guarded_router()


@router.get("/search")
def search_skills(
    registry: ThisRegistry,
    caller: ThisCaller,
    *,
    q: Annotated[str, Query(description="Plain words. A result has all of them.")],
    namespace: wire.Name | None = None,
    after: Annotated[str | None, Query(description="The `id` of the last item seen.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 20,
) -> wire.Page[wire.Skill]:
    with registry.database.read() as connection:
        if caller.user is None and namespace:
            namespaces.get_namespace(connection, caller, namespace)
        else:
            caller.require_user()  # No results would hide that the token was forgotten.
        return search.find(connection, caller, q, namespace=namespace, after=after, limit=limit)
