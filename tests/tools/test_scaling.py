"""Large images, scaled by a real child process."""

import base64
import io
import random
import struct
import subprocess
import sys
import zlib

import pytest
from PIL import ExifTags, Image

from skillkit.agent.prompt.attachments import attach_image
from skillkit.tools.images.formats import declared_size
from skillkit.tools.images.scaling import MAX_SENT_BYTES, image_content


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def bytes_of(part):
    return base64.b64decode(part["image_url"].partition(",")[2])


def scaled(data):
    note, part = image_content(data, how_to_go_on="")
    return note["text"], Image.open(io.BytesIO(bytes_of(part)))


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("PNG", "RGB", {}),
        ("GIF", "P", {}),
        ("JPEG", "RGB", {"progressive": True}),
        ("WEBP", "RGB", {}),
        ("WEBP", "RGB", {"lossless": True}),
        ("WEBP", "RGBA", {}),
    ],
)
def test_a_small_image_is_measured_by_its_header_and_goes_unchanged(kind, mode, options):
    data = saved(Image.new(mode, (2000, 30)), kind, **options)
    assert declared_size(data) == (2000, 30)
    assert [bytes_of(part) for part in image_content(data, how_to_go_on="")] == [data]


def test_a_photo_is_turned_upright_and_the_model_is_told_its_size(tmp_path):
    photo, exif = Image.new("RGB", (3000, 1500), "blue"), Image.Exif()
    photo.paste("red", (0, 0, 1500, 1500))
    exif[ExifTags.Base.Orientation] = 6
    photo.save(tmp_path / "photo.jpg", exif=exif)
    note, part = attach_image(tmp_path / "photo.jpg")
    shown = Image.open(io.BytesIO(bytes_of(part)))
    assert "Scaled to 1000x2000 from a 1500x3000 JPEG of" in note["text"]
    assert (shown.format, shown.size, dict(shown.getexif())) == ("JPEG", (1000, 2000), {})
    assert shown.getpixel((900, 100)) == pytest.approx((255, 0, 0), abs=3)


@pytest.mark.parametrize(
    ("kind", "mode", "colour", "options", "pixel"),
    [
        ("WEBP", "RGBA", (255, 0, 0, 128), {"lossless": True}, (255, 0, 0, 128)),
        ("GIF", "P", 0, {"transparency": 0}, (0, 0, 0, 0)),
        ("PNG", "I;16", 128 * 257, {}, (128, 128, 128)),
        ("JPEG", "CMYK", (0, 255, 255, 0), {}, (255, 0, 0)),
    ],
)
def test_colours_and_transparency_survive(kind, mode, colour, options, pixel):
    _, shown = scaled(saved(Image.new(mode, (2500, 50), colour), kind, **options))
    assert shown.size == (2000, 40)
    assert shown.getpixel((9, 9)) == pytest.approx(pixel, abs=2)


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
def test_a_large_animation_is_shown_by_its_first_frame(kind):
    first, second = (Image.new("RGB", (2500, 50), colour) for colour in ("red", "blue"))
    note, shown = scaled(saved(first, kind, save_all=True, append_images=[second]))
    assert "the first frame of a 2500x50" in note
    assert shown.getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=3)


def test_a_heavy_file_of_few_pixels_is_made_light():
    noise = Image.frombytes("RGBA", (1000, 1000), random.Random(0).randbytes(4_000_000))
    _, part = image_content(saved(noise, "PNG", compress_level=0), how_to_go_on="")
    assert len(bytes_of(part)) <= MAX_SENT_BYTES
    assert Image.open(io.BytesIO(bytes_of(part))).mode == "RGBA"


def test_a_tall_screenshot_keeps_its_width_in_parts_that_overlap():
    content = image_content(saved(Image.new("L", (600, 4000)), "PNG"), how_to_go_on="")
    sizes = [declared_size(bytes_of(part)) for part in content[1::2]]
    assert sizes == [(600, 1373), (600, 1373), (600, 1374)]
    assert "y 1313 to 2686" in content[2]["text"]


@pytest.mark.parametrize(("side", "fault"), [(12_000, "120 million pixels"), (3000, "damaged")])
def test_a_header_that_promises_too_much_is_refused(side, fault):
    data = bytearray(saved(Image.new("L", (1, 1)), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(ValueError, match=fault):
        scaled(bytes(data))


def test_the_decoder_can_open_no_file_and_no_socket(tmp_path):
    program = """\
import resource, socket
from skillkit.tools.images.scaling_script import confine
confine()
lift = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (9, 9))
for attempt in (lambda: open("/dev/null"), socket.socket, lift):
    try:
        attempt()
    except (OSError, ValueError):
        print("refused")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert done.stdout.split() == [b"refused"] * 3
