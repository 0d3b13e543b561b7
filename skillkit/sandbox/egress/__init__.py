"""Filter a container's network requests through a proxy. See docs/network.md."""

from skillkit.lazy import import_on_use

# Most runs have no network, and should not wait for cryptography to load.
__getattr__, __dir__, __all__ = import_on_use(__name__)
