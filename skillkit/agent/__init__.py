"""The agent loop. It yields typed events and never prints. See docs/agent.md."""

from skillkit.lazy import import_on_use

__getattr__, __dir__, __all__ = import_on_use(__name__)
