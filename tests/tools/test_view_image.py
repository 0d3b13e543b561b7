"""Pictures, read through a real sandbox."""

import base64
import os
import struct
import zlib

import pytest
from PIL import Image

from skillkit.tools import ToolError, ViewImageTool, events
from skillkit.tools.images.formats import data_url
from skillkit.tools.images.scaling import MAX_FILE_BYTES

pytestmark = pytest.mark.anyio


def png(side=1):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    rows = b"IDAT" + zlib.compress((b"\0" + b"\xff" * side) * side, level=0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [header, rows, b"IEND"]))


# Only the frames of these formats, which is all that is checked.
THUMBNAIL = b"\xff\xd8\xff\xda\x00\x02thumb\xff\xd9"
EXIF = b"\xff\xe1" + struct.pack(">H", len(THUMBNAIL) + 2) + THUMBNAIL
FRAMES = {
    "png": png(),
    "jpeg": b"\xff\xd8" + EXIF + b"\xff\xff\xda\x00\x02picture\xff\xd9",
    "gif": b"GIF89apicture\0;",
    "webp": b"RIFF" + struct.pack("<I", 12) + b"WEBPpicture\0",
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_format_is_known_by_its_content_and_must_be_whole(kind):
    data = FRAMES[kind]
    assert data_url(data) == f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    for length in range(len(data)):
        with pytest.raises(ValueError, match=r"cut short|not a PNG|empty"):
            data_url(data[:length])


def test_a_photo_may_carry_a_video_after_its_end():
    assert data_url(FRAMES["jpeg"] + b"ftypmp42").startswith("data:image/jpeg")


async def test_the_model_gets_the_files_very_bytes_whatever_its_name(caller, sandbox, tmp_path):
    picture = png(side=1000)
    names = ["chart.jpg", "-", "-n it's $(touch ran) {size}\né.png"]
    for name in names:
        (tmp_path / name).write_bytes(picture)
    paths = [*names, "/workspace/chart.jpg"]
    for path in paths:
        (part,) = await caller.use(ViewImageTool(sandbox), path=path)
        assert part["type"] == "input_image"
        assert base64.b64decode(part["image_url"].removeprefix("data:image/png;base64,")) == picture
    assert [(type(e), e.path) for e in caller.events] == [(events.ImageViewed, p) for p in paths]
    assert not (tmp_path / "ran").exists()


async def test_a_long_image_is_viewed_a_few_parts_at_a_time(caller, sandbox, tmp_path):
    Image.new("L", (100, 15_000)).save(tmp_path / "page.png")
    first = await caller.use(ViewImageTool(sandbox), path="page.png")
    assert first[-1]["text"].endswith("Call view_image again with part=7.]")
    rest = await caller.use(ViewImageTool(sandbox), path="page.png", part=7)
    assert "Part 8 of 8" in rest[-2]["text"]
    assert "y 13072 to 15000, shown at 100x1928" in rest[-2]["text"]
    with pytest.raises(ToolError, match="no part 9"):
        await caller.use(ViewImageTool(sandbox), path="page.png", part=9)


async def test_what_cannot_be_viewed_is_explained(caller, sandbox, tmp_path, tmp_path_factory):
    on_the_host = tmp_path_factory.mktemp("host") / "private.png"
    on_the_host.write_bytes(png())
    (tmp_path / "link.png").symlink_to(on_the_host)
    (tmp_path / "drawing.png").write_text("<svg/>")
    (tmp_path / "half.png").write_bytes(png()[:40])
    (tmp_path / "empty.png").touch()
    (tmp_path / "huge.png").write_bytes(png())
    os.truncate(tmp_path / "huge.png", 100 * MAX_FILE_BYTES)
    os.mkfifo(tmp_path / "pipe.png")
    for path, fault in {
        "missing.png": "does not exist",
        "link.png": "does not exist",
        str(on_the_host): "does not exist",
        "drawing.png": "is not a PNG",
        "half.png": "cut short",
        "empty.png": "is empty",
        "huge.png": "larger than 64 MB",
        "pipe.png": "is not a file",
        ".": "is not a file",
        "": "give the path",
        "a\0b": "give the path",
    }.items():
        with pytest.raises(ToolError, match=fault):
            await caller.use(ViewImageTool(sandbox), path=path)
    assert not caller.events
