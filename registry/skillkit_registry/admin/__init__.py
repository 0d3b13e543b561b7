"""Work on a registry's storage itself. All of it is safe while the registry serves."""

from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

Item = TypeVar("Item")

Track = Callable[[Collection[Item]], Iterable[Item]]
"""Yields the items that it is given, and may show how far it has come."""
