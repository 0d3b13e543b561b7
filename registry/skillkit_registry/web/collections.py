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
from skillkit_registry.web.namespaces import browsable_namespaces

router = page_router("/ui/collections")


@router.get("")
def collection_list(context: ThisContext, namespace: str = "") -> Response:
    by_name = context.paging.model_copy(update={"order": "asc"})
    with context.registry.database.read() as connection:
        browsable_namespaces(connection, context.caller, namespace)
        page = collections.list_collections(
            connection, context.caller, by_name, namespace=namespace
        )
    return context.page("collections", page=page, namespace=namespace)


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
