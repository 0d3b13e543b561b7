"""Fit an image to what endpoints take. No decoder runs in this process, which holds the keys."""

import importlib.util
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, ValidationError

from skillkit.model.items import Item, image_part
from skillkit.tools.images.formats import data_url, declared_size, image_format

MAX_FILE_BYTES = 64_000_000
LONGEST_SIDE = 2000
MAX_SENT_BYTES = 3_500_000
"""As base64 this stays under 5 MB, the lowest limit among the common endpoints."""
SCALING_SECONDS = 60

# The child starts without `site`, so that no package's start-up hook runs in it.
_LAUNCHER = """\
import runpy, sys
sys.path.append(sys.argv.pop(1))
runpy.run_path(sys.argv.pop(1), run_name="__main__")"""
_children = threading.Semaphore(2)  # Each may take gigabytes.


class _Part(BaseModel):
    model_config = ConfigDict(defer_build=True)

    box: tuple[int, int, int, int]
    size: tuple[int, int]
    content: Base64Bytes


class _ScalingReply(BaseModel):
    """The child's reply is trusted no more than the image that it decoded."""

    model_config = ConfigDict(defer_build=True)

    error: str = Field(default="", max_length=200)
    size: tuple[int, int] = (0, 0)
    animated: bool = False
    part_count: int = 0
    parts: list[_Part] = []


def image_content(data: bytes, *, first_part: int = 1, how_to_go_on: str) -> list[Item]:
    """Return the content parts that show an image, with a line before each that was scaled.

    A long image comes in parts. If some are left over, `how_to_go_on` is added, with the next
    one's number in place of `{part}`. This blocks, and its `ValueError` says what is wrong.
    """
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"is larger than {MAX_FILE_BYTES // 1_000_000} MB")
    kind, size = image_format(data), declared_size(data)
    if size and max(size) <= LONGEST_SIDE and len(data) <= MAX_SENT_BYTES:
        return [image_part(data_url(data))]
    scaled = _scale_in_child(data, first_part)
    if not scaled.parts:
        raise ValueError(f"has no part {first_part}, as its last is {scaled.part_count}")
    source = f"a {_pixels(scaled.size)} {kind.upper()} of {len(data):,} bytes"
    source = f"the first frame of {source}" if scaled.animated else source
    content = list(_describe_parts(scaled, source, first_part))
    if (following := first_part + len(scaled.parts)) <= scaled.part_count:
        content.append(_note(f"The rest is not shown. {how_to_go_on.format(part=following)}"))
    return content


def _describe_parts(scaled: _ScalingReply, source: str, first_part: int) -> Iterator[Item]:
    for number, part in enumerate(scaled.parts, first_part):
        if scaled.part_count == 1:
            yield _note(f"Scaled to {_pixels(part.size)} from {source}.")
        else:
            left, top, right, bottom = part.box
            yield _note(
                f"Part {number} of {scaled.part_count} of {source}: x {left} to {right}, "
                f"y {top} to {bottom}, shown at {_pixels(part.size)}."
            )
        yield image_part(data_url(part.content))


def _scale_in_child(data: bytes, first_part: int) -> _ScalingReply:
    pillow = importlib.util.find_spec("PIL")
    if not (pillow and pillow.origin):
        raise ValueError("is too large to send, and Pillow is not installed to scale it")
    script = Path(__file__).with_name("scaling_script.py")
    arguments = (Path(pillow.origin).parents[1], script, LONGEST_SIDE, MAX_SENT_BYTES, first_part)
    try:
        with _children:
            child = subprocess.run(
                [sys.executable, "-I", "-S", "-c", _LAUNCHER, *map(str, arguments)],
                input=data,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={},
                cwd="/",
                timeout=SCALING_SECONDS,
                check=False,
            )
        scaled = _ScalingReply.model_validate_json(child.stdout)
    except subprocess.TimeoutExpired:
        raise ValueError("could not be scaled in time") from None
    except (OSError, ValidationError):
        raise ValueError("could not be scaled, and may be damaged") from None
    if scaled.error:
        raise ValueError(scaled.error)
    return scaled


def _pixels(size: tuple[int, int]) -> str:
    return f"{size[0]}x{size[1]}"


def _note(text: str) -> Item:
    # Endpoints join a message's texts with nothing between them.
    return {"type": "input_text", "text": f"\n[{text}]"}
