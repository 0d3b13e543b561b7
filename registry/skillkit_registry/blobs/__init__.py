"""Where the archives are kept, each under its bundle's digest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Protocol


@dataclass(frozen=True)
class Blob:
    size: int
    chunks: Iterator[bytes]


class BlobStore(Protocol):
    def put(self, digest: str, content: IO[bytes]) -> None:
        """Store the rest of `content`, whole or not at all. It is durable once this returns."""

    def get(self, digest: str) -> Blob | None:
        """Start reading a blob, if there is one."""
