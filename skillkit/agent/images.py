"""The pictures that the user sends with a message."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path

from skillkit.config import user_path
from skillkit.errors import SkillkitError

MOST_BYTES = 20 << 20

_SIGNATURES = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)",
    re.DOTALL,
)


def read_images(paths: Sequence[Path]) -> list[str]:
    """Each as a data URL. One that an endpoint would refuse must not enter the history."""
    urls = []
    room = MOST_BYTES
    for path in paths:
        data = _read(path, room)
        room -= len(data)
        urls.append(_data_url(path, data))
    return urls


def _read(path: Path, room: int) -> bytes:
    try:
        with user_path(path).open("rb") as file:
            data = file.read(room + 1)
    except OSError as error:
        raise SkillkitError(
            f"cannot read the image {path}: {error.strerror}", hint="Check the path."
        ) from error
    if len(data) > room:
        raise SkillkitError(
            f"with {path}, the images of this message pass {MOST_BYTES >> 20} MiB",
            hint="Scale them down, or send fewer.",
        )
    return data


def _data_url(path: Path, data: bytes) -> str:
    signature = _SIGNATURES.match(data)
    if not signature:
        raise SkillkitError(
            f"{path} is not a PNG, JPEG, GIF or WebP image",
            hint="Convert it to one of those, or give it to commands with --file.",
        )
    return f"data:image/{signature.lastgroup};base64,{base64.b64encode(data).decode()}"
