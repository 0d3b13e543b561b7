"""Recognises the image formats that endpoints take, without decoding them."""

import base64

MAX_IMAGE_BYTES = 10_000_000


def data_url(data: bytes) -> str:
    """`data` as an endpoint takes it. The `ValueError` says what it is instead.

    An image that an endpoint refuses would fail every later request of its thread too.
    """
    if len(data) > MAX_IMAGE_BYTES:
        raise ValueError(f"is larger than {MAX_IMAGE_BYTES // 1_000_000} MB")
    kind, whole = _inspect(data)
    if not whole:
        raise ValueError(f"is a {kind.upper()} image that is cut short")
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _inspect(data: bytes) -> tuple[str, bool]:
    """The format, and whether its end is there. A decoder would be a way out of the sandbox."""
    if data.startswith(b"\x89PNG\r\n\x1a\n"):
        return "png", b"IEND\xaeB`\x82" in data
    if data.startswith(b"\xff\xd8\xff"):
        return "jpeg", _has_whole_scan(data)
    if data.startswith((b"GIF87a", b"GIF89a")):
        return "gif", data.endswith(b"\0;")
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "webp", len(data) >= 8 + int.from_bytes(data[4:8], "little")
    raise ValueError("is not a PNG, JPEG, GIF or WebP image" if data else "is empty")


def _has_whole_scan(jpeg: bytes) -> bool:
    # Cameras put a thumbnail, with its own end mark, before the picture and a video after it.
    position = 2
    while jpeg[position : position + 1] == b"\xff":
        marker = jpeg[position + 1 : position + 2]
        if marker == b"\xda":
            return jpeg.find(b"\xff\xd9", position) >= 0
        length = int.from_bytes(jpeg[position + 2 : position + 4], "big")
        position += 1 if marker == b"\xff" else 2 + length
    return False
