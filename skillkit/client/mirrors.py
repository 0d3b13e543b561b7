"""A registry's records of the repositories that it mirrors."""

from skillkit import wire
from skillkit.client.registry import RegistryClient


def list_mirrors(client: RegistryClient, namespace: str | None = None) -> list[wire.Mirror]:
    """Return the mirrors of the namespaces in which the caller publishes."""
    return list(client.pages(wire.Page[wire.Mirror], "/v1/mirrors", namespace=namespace))


def find_mirror(client: RegistryClient, wanted: wire.MirrorSettings) -> wire.Mirror | None:
    """Return the mirror that has the namespace, repository and folder of `wanted`."""
    held = list_mirrors(client, wanted.namespace)
    return next((each for each in held if each.key == wanted.key), None)


def save_mirror(client: RegistryClient, settings: wire.MirrorSettings) -> wire.Mirror:
    """Create a mirror, or replace its settings. Its skills and its last sync stay."""
    body = settings.model_dump(include=set(wire.MirrorSettings.model_fields))
    return client.call(wire.Mirror, "PUT", "/v1/mirrors", json=body)


def record_sync(client: RegistryClient, mirror: wire.Mirror, commit: str | None) -> wire.Mirror:
    path = f"/v1/mirrors/{mirror.id}/sync"
    return client.call(wire.Mirror, "POST", path, json={"commit": commit})


def delete_mirror(client: RegistryClient, mirror: wire.Mirror) -> wire.Mirror:
    """Delete a mirror's record. Its skills stay, and are its own again if it is made anew."""
    return client.call(wire.Mirror, "DELETE", f"/v1/mirrors/{mirror.id}")


def mirrored_versions(client: RegistryClient, mirror: wire.Mirror) -> list[wire.Version]:
    """Return the version that the mirror last uploaded of each of its skills, served or not."""
    return list(client.pages(wire.Page[wire.Version], f"/v1/mirrors/{mirror.id}/versions"))
