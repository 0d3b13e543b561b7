"""The pages that show collections."""

from contextlib import suppress

from fastapi import Response
from sqlalchemy import Connection

from skillkit import wire
from skillkit.errors import AuthenticationError, NotFoundError
from skillkit_registry.access import Caller
from skillkit_registry.resolve import locate
from skillkit_registry.store import collections
from skillkit_registry.web.context import ThisContext
from skillkit_registry.web.guard import page_router

router = page_router("/ui/collections")


@router.get("")
def collection_list(context: ThisContext) -> Response:
    context.caller.require_user()
    by_name = context.paging.model_copy(update={"order": "asc"})
    with context.registry.database.read() as connection:
        page = collections.list_collections(connection, context.caller, by_name)
    return context.page("collections", page=page)


@router.get("/{namespace}/{name}")
def collection_page(context: ThisContext, namespace: str, name: str) -> Response:
    with context.registry.database.read() as connection:
        collection = collections.get_collection(connection, context.caller, namespace, name)
        members = {ref: _version(connection, context.caller, ref) for ref in collection.members}
    return context.page("collection", collection=collection, members=members)


def _version(connection: Connection, caller: Caller, ref: str) -> wire.Version | None:
    # For what is missing, a caller with no token is asked for one.
    with suppress(NotFoundError, AuthenticationError):
        return locate(connection, caller, ref)
    return None
