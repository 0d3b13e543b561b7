"""What the mirror answers a request with."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from http import HTTPStatus


@dataclass(frozen=True)
class Page:
    content: bytes
    content_type: str


@dataclass(frozen=True)
class Download:
    chunks: AsyncIterator[bytes]
    size: int | None


class MirrorError(Exception):
    """An index failed. The container reads the message, so it quotes no URL and no server."""

    # After a 502, npm would try again for over a minute, though the mirror has done so already.
    status = HTTPStatus.FAILED_DEPENDENCY


class RefusedError(MirrorError):
    """An index answered 403."""


class MissingError(MirrorError):
    """No index has the package or the file."""

    status = HTTPStatus.NOT_FOUND


class ReadOnlyError(MirrorError):
    """The request would have sent something to an index."""

    status = HTTPStatus.METHOD_NOT_ALLOWED
