"""The user's settings, saved tokens and folders. See docs/configuration.md."""

from skillkit.lazy import import_on_use

__getattr__, __dir__, __all__ = import_on_use(__name__)
