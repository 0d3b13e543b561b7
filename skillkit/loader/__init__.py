"""From references to verified folders, and the catalog that tells a model about them."""

from skillkit.lazy import import_on_use

__getattr__, __dir__, __all__ = import_on_use(__name__)
