"""Any file as overlapping windows of text, so that no file or line is ever held whole."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

# Longer than anything that a rule matches or looks around at.
_MARGIN = 4_096
# UTF-32's mark starts with UTF-16's, so it goes first.
_BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


@dataclass(frozen=True)
class Window:
    """Matches that start from `start` up to `end` belong here; the rest is context."""

    text: str
    start: int
    end: int
    first_line: int

    def line_at(self, offset: int) -> int:
        return self.first_line + self.text.count("\n", 0, offset)


def encodings(head: bytes) -> list[str]:
    """The ways to read a file. UTF-8 is always one: a byte order mark may be a decoy."""
    marked = [name for name, marks in _BYTE_ORDER_MARKS.items() if head.startswith(marks)]
    return [*marked[:1], "utf-8-sig"]


def windows(chunks: Iterable[bytes], encoding: str) -> Iterator[Window]:
    text, start, line = "", 0, 1
    for piece in codecs.iterdecode(chunks, encoding, errors="replace"):
        if len(text) > 3 * _MARGIN:
            end = len(text) - _MARGIN
            yield Window(text, start, end, line)
            line += text.count("\n", 0, end - _MARGIN)
            text, start = text[end - _MARGIN :], _MARGIN
        # Without its zeros, UTF-16 that has no mark or was appended by PowerShell reads as ASCII.
        text += piece.replace("\0", "")
    yield Window(text, start, len(text), line)
