"""Define the mirror's replies, and the errors that it answers with."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from http import HTTPStatus
from typing import Self


@dataclass(frozen=True)
class Reply:
    chunks: AsyncIterator[bytes]
    size: int | None
    content_type: str = "application/octet-stream"

    @classmethod
    def of(cls, content: bytes, content_type: str) -> Self:
        async def whole() -> AsyncIterator[bytes]:
            yield content

        return cls(whole(), len(content), content_type)


class MirrorError(Exception):
    """An index failed. The container reads the message, so it quotes no URL and no server."""

    # After a 502, npm would try again for over a minute, though the mirror has done so already.
    status = HTTPStatus.FAILED_DEPENDENCY


class ForbiddenError(MirrorError):
    """An index answered 403."""


class NotFoundError(MirrorError):
    """No index has the package or the file."""

    status = HTTPStatus.NOT_FOUND


class ReadOnlyError(MirrorError):
    """The request would have sent something to an index."""

    status = HTTPStatus.METHOD_NOT_ALLOWED
