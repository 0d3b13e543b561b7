"""Where skills come from: the registry's client, the sources, and the cache that they fill."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skillkit.client.registry import RegistryClient

__all__ = ["RegistryClient"]


def __getattr__(name: str) -> object:
    # A load that the cache can serve should not pay for importing the HTTP library.
    if name != "RegistryClient":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from skillkit.client.registry import RegistryClient

    return RegistryClient
