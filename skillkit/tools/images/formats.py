"""Recognise the image formats that endpoints take, and read their sizes, without decoding."""

import base64
import struct
from collections.abc import Iterator

MAX_IMAGE_BYTES = 10_000_000

_JPEG_SCAN = 0xDA
_JPEG_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_JPEG_MAX_SEGMENTS = 10_000


def data_url(data: bytes) -> str:
    """Return an image as a data URL, or raise a `ValueError` that says what is wrong with it.

    An image that an endpoint refuses would fail every later request of its thread too.
    """
    if len(data) > MAX_IMAGE_BYTES:
        raise ValueError(f"is larger than {MAX_IMAGE_BYTES // 1_000_000} MB")
    return f"data:image/{image_format(data)};base64,{base64.b64encode(data).decode()}"


def image_format(data: bytes) -> str:
    """Return the format of a whole image, or raise a `ValueError` that says what is wrong."""
    kind, whole = _inspect(data)
    if not whole:
        raise ValueError(f"is a {kind.upper()} image that is cut short")
    return kind


def declared_size(data: bytes) -> tuple[int, int] | None:
    """Return the width and height in an image's header, or None if they are not there."""
    try:
        match image_format(data), data[12:16]:
            case "png", b"IHDR":
                return struct.unpack_from(">II", data, 16)
            case "gif", _:
                return struct.unpack_from("<HH", data, 6)
            case "jpeg", _:
                frame = next(at for marker, at in _jpeg_segments(data) if marker in _JPEG_FRAMES)
                height, width = struct.unpack_from(">HH", data, frame + 5)
                return width, height
            case "webp", b"VP8 ":
                width, height = struct.unpack_from("<HH", data, 26)
                return width & 0x3FFF, height & 0x3FFF
            case "webp", b"VP8L":
                (bits,) = struct.unpack_from("<I", data, 21)
                return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
            case "webp", b"VP8X":
                width, height = (int.from_bytes(data[at : at + 3], "little") for at in (24, 27))
                return width + 1, height + 1
            case _:
                return None
    except (struct.error, StopIteration):
        return None


def _inspect(data: bytes) -> tuple[str, bool]:
    """Return the format, and whether the image is whole. Decoding it could escape the sandbox."""
    if data.startswith(b"\x89PNG\r\n\x1a\n"):
        return "png", b"IEND\xaeB`\x82" in data
    if data.startswith(b"\xff\xd8\xff"):
        # Cameras put a thumbnail, with its own end mark, before the picture and a video after it.
        scan = next((at for marker, at in _jpeg_segments(data) if marker == _JPEG_SCAN), None)
        return "jpeg", scan is not None and data.find(b"\xff\xd9", scan) >= 0
    if data.startswith((b"GIF87a", b"GIF89a")):
        return "gif", data.endswith(b"\0;")
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "webp", len(data) >= 8 + int.from_bytes(data[4:8], "little")
    raise ValueError("is not a PNG, JPEG, GIF or WebP image" if data else "is empty")


def _jpeg_segments(jpeg: bytes) -> Iterator[tuple[int, int]]:
    """Yield each segment's marker and offset."""
    position = 2
    for _ in range(_JPEG_MAX_SEGMENTS):
        if position + 1 >= len(jpeg) or jpeg[position] != 0xFF:
            return
        marker = jpeg[position + 1]
        yield marker, position
        length = int.from_bytes(jpeg[position + 2 : position + 4], "big")
        position += 1 if marker == 0xFF else 2 + length
