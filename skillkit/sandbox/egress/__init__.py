"""Filter a container's network requests through a proxy. See docs/network.md."""

from typing import TYPE_CHECKING

from skillkit.sandbox.egress.policy import NetworkPolicy, NetworkRequest, Secret

if TYPE_CHECKING:
    from skillkit.sandbox.egress.proxy import Proxy

__all__ = ["NetworkPolicy", "NetworkRequest", "Proxy", "Secret"]


def __getattr__(name: str) -> "type[Proxy]":
    # Most runs have no network, and should not wait for cryptography to load.
    if name != "Proxy":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from skillkit.sandbox.egress.proxy import Proxy

    return Proxy
