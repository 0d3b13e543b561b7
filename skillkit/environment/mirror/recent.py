"""Remembers which files the indexes listed, so that a download needs no second look."""

from collections.abc import Mapping
from typing import Generic, TypeVar

T = TypeVar("T")

_MAX_FILES = 100_000


class RecentListings(Generic[T]):
    """Forgets the oldest packages first, since a container can ask for any number of them."""

    def __init__(self) -> None:
        self._listings: dict[str, Mapping[str, T]] = {}
        self._size = 0

    def get(self, package: str, filename: str) -> T | None:
        return self._listings.get(package, {}).get(filename)

    def put(self, package: str, files: Mapping[str, T]) -> None:
        self._size += len(files) - len(self._listings.pop(package, ()))
        self._listings[package] = files
        while self._size > _MAX_FILES and len(self._listings) > 1:
            self._size -= len(self._listings.pop(next(iter(self._listings))))
