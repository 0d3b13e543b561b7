"""Define the tools that the model can call. See docs/tools.md."""

from skillkit.lazy import import_on_use

__getattr__, __dir__, __all__ = import_on_use(__name__)
