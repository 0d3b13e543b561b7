"""A project's skills: what its manifest asks for, and what its lock pins."""

from skillkit.lazy import import_on_use

__getattr__, __dir__, __all__ = import_on_use(__name__)
