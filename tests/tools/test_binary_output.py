"""Binary output becomes one line, and text stays text."""

import gzip
import io
import random
import re
import zipfile

import pytest
from PIL import Image

from skillkit.tools import NativeShellTool, events
from skillkit.tools.shell.decoder import OutputDecoder

pytestmark = pytest.mark.anyio

NOISE = random.Random(0).randbytes(30_000)


def picture(kind, side=100):
    saved = io.BytesIO()
    Image.frombytes("RGB", (side, side), NOISE).save(saved, kind)
    return saved.getvalue()


def archive():
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as opened:
        opened.writestr("a", NOISE)
        opened.writestr("b", "short")
    return saved.getvalue()


FILES = {
    "a PNG image": picture("PNG"),
    "a JPEG image": picture("JPEG"),
    "a GIF image": picture("GIF"),
    "a WebP image": picture("WEBP") + b"\0",
    "a PDF document": b"%PDF-1.7\n%\xe2\xe3\nstream\n"
    + picture("JPEG")
    + b"0000000009 00000 n \n" * 500
    + b"%%EOF\n",
    "a ZIP archive or Office document": archive(),
    "gzip data": gzip.compress(NOISE),
    "UTF-16 text": "a,b\n1,2\n".encode("utf-16"),
    "binary data": b"\x90\x01" + NOISE + b"\0",
}


def decoded(data, size=65536):
    decoder = OutputDecoder()
    pieces = [decoder.decode(data[start : start + size]) for start in range(0, len(data), size)]
    return "".join(pieces) + decoder.flush(final=True)


def without_advice(text):
    return re.sub(r"\[Binary output left out: (.*); .*\]", r"[\1]", text)


@pytest.mark.parametrize("size", [1000, 65536])
@pytest.mark.parametrize("name", FILES)
def test_binary_data_is_named_and_the_text_around_it_stays(name, size):
    text = decoded("Größe:\nhere: ".encode() + FILES[name] + "日本語 done\n".encode(), size)
    line = f"[{name}, {len(FILES[name]):,} bytes]"
    assert without_advice(text) == f"Größe:\nhere: \n{line}\n日本語 done\n"


def test_text_between_binary_files_stays():
    dot, prose = picture("PNG", 1), "a line\n" * 400
    line = f"[a PNG image, {len(dot)} bytes]\n"
    text = decoded(dot + b"== b.png\n" + dot + prose.encode() + dot)
    assert without_advice(text) == f"{line}== b.png\n{line}{prose}{line}"


@pytest.mark.parametrize(
    "data",
    [
        "déjà vu, Größe, ÿ\n".encode("latin-1"),
        b"./a\0./b c\0d\0\0",
        b"\x1b[31mred\x1b[m\x0f\a\b\r\f caf\xe9\n",
        b"a\x01b\x1fc\x1e\0",
        b"GIF89a and %PDF-1.7 are signatures \xe9\n",
        "日本語 \ufffd\n".encode(),
    ],
)
def test_text_with_stray_bytes_stays_readable(data):
    assert decoded(data * 200, 1001) == (data * 200).decode(errors="replace")


async def test_every_form_of_call_and_the_viewer_get_the_line(caller, jobs, tmp_path):
    (tmp_path / "a.png").write_bytes(FILES["a PNG image"])
    line = decoded(FILES["a PNG image"])
    assert "view_image" in line

    assert await caller.shell("echo first; cat a.png") == f"Exit code: 0\nfirst\n{line}"
    live = [event.text for event in caller.events if isinstance(event, events.CommandOutput)]
    assert "".join(live) == f"first\n{line}"

    native = await caller.natively(NativeShellTool(jobs), "cat a.png; echo oops >&2")
    assert (native["output"][0]["stdout"], native["output"][0]["stderr"]) == (line, "oops\n")

    await caller.shell("read; cat a.png; exec cat", stdin=True, wait_seconds=0)
    result = await caller.job(1, input="\n", wait_seconds=0.1)
    while "Binary" not in result:
        result = await caller.job(1, wait_seconds=0.1)
    assert result.endswith(line)
    assert await caller.job(1, input="ok", close_input=True) == "Exit code: 0\nok"
