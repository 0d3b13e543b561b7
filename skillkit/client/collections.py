"""A registry's collections, which are named lists of skills."""

from collections.abc import Sequence

from skillkit import wire
from skillkit.bundle import Default, parse_reference
from skillkit.client.registry import RegistryClient
from skillkit.client.replies import UnsupportedError
from skillkit.errors import BadReferenceError


def list_collections(client: RegistryClient, namespace: str | None = None) -> list[wire.Collection]:
    return list(client.pages(wire.Page[wire.Collection], "/v1/collections", namespace=namespace))


def find_collection(client: RegistryClient, namespace: str, name: str) -> wire.Collection | None:
    """Return a collection, or None if there is none or the registry is too old to have any."""
    # Not `get_collection`: a caller with no token is asked for one in place of a 404.
    found = client.pages(
        wire.Page[wire.Collection], "/v1/collections", namespace=namespace, name=name
    )
    try:
        return next((each for each in found if each.id == f"{namespace}/{name}"), None)
    except UnsupportedError:
        return None


def get_collection(client: RegistryClient, full_name: str) -> wire.Collection:
    return client.call(wire.Collection, "GET", _path(full_name))


def create_collection(
    client: RegistryClient, full_name: str, members: Sequence[str], *, description: str = ""
) -> wire.Collection:
    namespace, name = _split(full_name)
    body = {"namespace": namespace, "name": name, "description": description, "members": members}
    return client.call(wire.Collection, "POST", "/v1/collections", json=body)


def update_collection(
    client: RegistryClient,
    full_name: str,
    *,
    add: Sequence[str] = (),
    remove: Sequence[str] = (),
    description: str | None = None,
) -> wire.Collection:
    """Change a collection. Adding a skill that it has already replaces that member's range."""
    body = {"add": add, "remove": remove, "description": description}
    return client.call(wire.Collection, "POST", _path(full_name), json=body)


def delete_collection(client: RegistryClient, full_name: str) -> wire.Collection:
    return client.call(wire.Collection, "DELETE", _path(full_name))


def _path(full_name: str) -> str:
    return "/v1/collections/{}/{}".format(*_split(full_name))


def _split(full_name: str) -> tuple[str, str]:
    reference = parse_reference(full_name)
    if reference.name is None or reference.selector != Default():
        raise BadReferenceError(
            f"{full_name!r} does not name a collection",
            hint="Give a name or namespace/name. A collection has no versions.",
        )
    return reference.namespace, reference.name
