"""Maintenance of a registry's storage. All of it is safe while the registry is serving."""

from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

Item = TypeVar("Item")

ProgressTracker = Callable[[Collection[Item]], Iterable[Item]]
"""Yields the items that it is given, and may show a progress bar."""
