"""Serve a read-only mirror of the user's package indexes in a sandbox. See docs/network.md."""

from skillkit.environment.mirror.attach import package_mirror

__all__ = ["package_mirror"]
