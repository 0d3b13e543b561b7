"""Scale one untrusted image, in a process of its own that gives up its rights before decoding.

`scaling` runs this file by its path, and skillkit never imports it. The image comes on stdin, and
one JSON result or error goes to stdout.
"""

import base64
import importlib
import io
import json
import math
import os
import resource
import sys
import warnings
from contextlib import suppress
from itertools import pairwise
from typing import Any

from PIL import Image, ImageOps

FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
MAX_PIXELS = 120_000_000
MEMORY = 3 << 30
CPU_SECONDS = 30
NOBODY = 65534

# A long image is cut into parts if fitting it whole would leave it under both of these.
LEGIBLE_SCALE = 0.6
LEGIBLE_BREADTH = 800
PART_BREADTH = 1400
PART_OVERLAP = 60
MAX_PARTS = 6

Box = tuple[int, int, int, int]


def confine() -> None:
    """Leave this process unable to open a file or a socket, write a file, or start a process."""
    _finish_imports()
    if os.getuid() == 0:  # Root could lift the limits again.
        with suppress(OSError):  # A user namespace may have no other user.
            os.setgroups([])
            os.setgid(NOBODY)
            os.setuid(NOBODY)
    for limit, value in ((resource.RLIMIT_AS, MEMORY), (resource.RLIMIT_CPU, CPU_SECONDS)):
        with suppress(ValueError):  # It is lower already, or this is macOS.
            resource.setrlimit(limit, (value, value))
    for name in ("CORE", "FSIZE", "NPROC", "NOFILE"):
        resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (0, 0))


def _finish_imports() -> None:
    """Load all that Pillow would import only when it needs it, as no file will open then."""
    Image.init()
    # Python 3.15 puts off the imports that a module names in `__lazy_modules__`.
    pillow = [module for name, module in sys.modules.items() if name.startswith("PIL.")]
    lazy = [name for module in pillow for name in getattr(module, "__lazy_modules__", ())]
    for name in ("copy", "PIL.ImageColor", *lazy):
        with suppress(ImportError):
            importlib.import_module(name)
    sys.path.clear()  # A search for an optional module must end in ImportError, not OSError.


def scale(data: bytes, side: int, budget: int, first_part: int) -> dict[str, Any]:
    """Fit the image, or some parts of it, into `side` pixels each and `budget` bytes in all."""
    image: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
    photo = image.format in ("JPEG", "MPO")
    animated = not photo and getattr(image, "is_animated", False)
    ImageOps.exif_transpose(image, in_place=True)
    image = _in_plain_mode(image)
    factor, boxes = _layout(*image.size, side)
    shown = boxes[first_part - 1 :][:MAX_PARTS]
    parts = [_encode(image, box, factor, budget // len(shown), photo=photo) for box in shown]
    return {"size": image.size, "animated": animated, "part_count": len(boxes), "parts": parts}


def _in_plain_mode(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Converting 16-bit grey would clip it to white.
        image = image.point(lambda value: value / 257).convert("L")
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    opaque = mode == "RGBA" and image.getchannel("A").getextrema()[0] == 255
    return image.convert("RGB") if opaque else image


def _layout(width: int, height: int, side: int) -> tuple[float, list[Box]]:
    """Return the factor to scale by, and the parts to show: as a rule, one for the whole."""
    breadth, length = sorted((width, height))
    factor = min(1, side / length)
    if factor >= LEGIBLE_SCALE or breadth * factor >= LEGIBLE_BREADTH:
        return factor, [(0, 0, width, height)]
    factor = min(1, PART_BREADTH / breadth)
    overlap = int(PART_OVERLAP / factor)
    count = math.ceil((length - overlap) / (int(side / factor) - overlap))
    cuts = [(length - overlap) * number // count for number in range(count + 1)]
    spans = [(start, end + overlap) for start, end in pairwise(cuts)]
    return factor, [(0, a, width, b) if height > width else (a, 0, b, height) for a, b in spans]


def _encode(
    image: Image.Image, box: Box, factor: float, budget: int, *, photo: bool
) -> dict[str, Any]:
    """Encode one part, shrinking it until it fits. PNG comes first, as it keeps text sharp."""
    kinds = ["JPEG"] if photo else ["PNG"] if image.mode == "RGBA" else ["PNG", "JPEG"]
    while True:
        width, height = (max(1, round((box[n + 2] - box[n]) * factor)) for n in (0, 1))
        part = image.resize((width, height), Image.Resampling.LANCZOS, box, reducing_gap=3)
        part.info.clear()
        for kind in kinds:
            saved = io.BytesIO()
            part.save(saved, kind, quality=85)
            if saved.tell() <= budget:
                content = base64.b64encode(saved.getvalue()).decode()
                return {"box": box, "size": part.size, "content": content}
        factor *= 0.9 * math.sqrt(budget / saved.tell())


def main() -> None:
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", Image.DecompressionBombWarning)
    confine()
    try:
        reply = scale(sys.stdin.buffer.read(), *map(int, sys.argv[1:]))
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        reply = {"error": f"has more than {MAX_PIXELS // 1_000_000} million pixels"}
    except MemoryError:
        reply = {"error": "needs too much memory to scale"}
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main()
