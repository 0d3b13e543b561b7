"""Find where binary data starts and ends in a command's output, and what kind it is."""

import codecs
import re
from typing import NamedTuple

WINDOW = 256
"""This many bytes are judged at a time."""
DISTINCT_CONTROLS = 5
"""Text may use a few control codes as separators. Binary data soon uses many."""
EDGE = 64
"""Binary data may reach this far past its first or last control code."""


class BinaryFormat(NamedTuple):
    name: str
    advice: str
    signature: bytes = b""
    """This regular expression matches the format's first bytes."""
    trailer: bytes = b""
    """This regular expression matches what follows its last control code."""
    text_run: int = 200_000
    """This many bytes without a control code end the data. Metadata can be long text."""


_VIEW = "to see it, call view_image on its file"
_UNKNOWN = BinaryFormat(
    "binary data", "use od for its bytes, or view_image for a picture's file", text_run=4000
)
_PDF = BinaryFormat(
    "a PDF document",
    "extract its text, or make images of its pages for view_image",
    rb"%PDF-\d\.\d\s+% ?[\x80-\xff]",
    trailer=rb"(?s:.*)%%EOF\r?\n?",
)
_FORMATS = (
    BinaryFormat("a PNG image", _VIEW, rb"\x89PNG\r\n\x1a\n"),
    BinaryFormat("a JPEG image", _VIEW, rb"\xff\xd8\xff[\xdb\xe0-\xef\xfe]"),
    BinaryFormat("a GIF image", _VIEW, rb"GIF8[79]a[^\n]{0,6}[\0-\x08]", trailer=b";"),
    BinaryFormat("a WebP image", _VIEW, rb"RIFF(?s:....)WEBPVP8"),
    _PDF,
    BinaryFormat("a ZIP archive or Office document", "unzip it, or use a library", rb"PK\x03\x04"),
    BinaryFormat("gzip data", "decompress it", rb"\x1f\x8b\x08"),
    BinaryFormat("an SQLite database", "query it", rb"SQLite format 3\0"),
    BinaryFormat("UTF-16 text", "read it with iconv -f UTF-16", rb"\xff\xfe[^\0]\0"),
)
_NEXT_FILE = re.compile(b"\n(?=%b)" % b"|".join(each.signature for each in _FORMATS))

# NUL is not among these because it separates names, nor are the codes that terminals use.
_CONTROLS = bytes([*range(0x01, 0x07), *range(0x10, 0x1B), *range(0x1C, 0x20)])
_PADDING = b"\0" * 16
_SUSPECT = re.compile(b"[%b]|%b" % (re.escape(_CONTROLS), _PADDING))
# Translating by this gives 0 for each byte that binary data is full of, and 1 for the rest.
_MASK = bytes(byte not in b"\0\xff" + _CONTROLS for byte in range(256))
_STRAY = re.compile("[\0-\x08\x0b\x0c\x0e-\x1a\x7f\udc80-\udcff]")


def find_start(data: bytes) -> tuple[int, BinaryFormat] | None:
    """Return where the first binary part of `data` starts, and its format."""
    # The searches below are slow. Text seldom has any of these, and binary data has one.
    if not any(sign in data for sign in (*_CONTROLS, 0xFF, _PADDING, b"%PDF-")):
        return None
    start = _first_dense_window(data) if _is_dense(data) else None
    head = data if start is None else data[: start + WINDOW]
    found = ((re.search(each.signature, head), each) for each in _FORMATS)
    if signed := [(match.start(), each) for match, each in found if match]:
        return min(signed)
    if start is None:
        return None
    line = max(data.rfind(b"\n", 0, start) + 1, start - EDGE)
    before = _STRAY.split(data[line:start].decode(errors="surrogateescape"))[0]
    return line + len(before.encode()), _UNKNOWN


def find_end(data: bytes, kind: BinaryFormat) -> tuple[int, bool]:
    """Return the offset after a binary part's last control code, and whether more can follow."""
    # A PDF may hold whole images, each at the start of a line.
    following = None if kind is _PDF else _NEXT_FILE.search(data)
    mask = data[: following.end() if following else None].translate(_MASK)
    if (run := mask.find(b"\1" * kind.text_run)) >= 0:
        return run, False
    return mask.rfind(0) + 1, following is None


def leftover_length(data: bytes, kind: BinaryFormat) -> int:
    """Return how much of `data`, which follows that last control code, is still binary."""
    if kind.trailer and (trailer := re.match(kind.trailer, data)):
        return trailer.end()
    if following := _NEXT_FILE.search(data, 0, WINDOW):
        data = data[: following.end()]
    # A character that the cut would split is left out, lest it look like stray bytes.
    edge = codecs.utf_8_decode(data[:EDGE], "surrogateescape", len(data) <= EDGE)[0]
    last = max((stray.end() for stray in _STRAY.finditer(edge)), default=0)
    return len(edge[:last].encode(errors="surrogateescape"))


def _is_dense(data: bytes) -> bool:
    return _PADDING in data or sum(code in data for code in _CONTROLS) >= DISTINCT_CONTROLS


def _first_dense_window(data: bytes) -> int | None:
    position = 0
    while suspect := _SUSPECT.search(data, position):
        if _is_dense(data[suspect.start() : suspect.start() + WINDOW]):
            return suspect.start()
        position = suspect.start() + EDGE
    return None
