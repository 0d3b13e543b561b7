"""Provides the model protocol, a client for each API, and a scripted stand-in."""

from skillkit.lazy import import_on_use

__getattr__, __dir__, __all__ = import_on_use(__name__)
