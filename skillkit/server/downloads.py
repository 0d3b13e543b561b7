"""Sends a file as the body of a response."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO
from urllib.parse import quote

CHUNK_BYTES = 256 * 1024


def read_chunks(file: IO[bytes], size: int) -> Iterator[bytes]:
    """Yield at most `size` bytes of `file`, even if it is still growing, and then close it."""
    with file:
        while size and (chunk := file.read(min(size, CHUNK_BYTES))):
            size -= len(chunk)
            yield chunk


def attachment(path: str) -> dict[str, str]:
    """Return the header that makes a browser save a file, and not show it as a page."""
    name = quote(PurePosixPath(path).name)
    return {"content-disposition": f"attachment; filename*=UTF-8''{name}"}
