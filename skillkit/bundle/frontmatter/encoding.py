"""Decodes a SKILL.md, which an editor on Windows may have saved in another encoding than UTF-8."""

import codecs
import re
from contextlib import suppress

from skillkit.bundle.findings import Finding, InvalidSkillError
from skillkit.bundle.frontmatter.edits import Fault

# UTF-32's mark starts with UTF-16's, so it goes first.
BYTE_ORDER_MARKS = {
    "UTF-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "UTF-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
_RULE, _REMEDY = "not-utf8", "Save the file as UTF-8."
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
# Western text has accents among plain letters. Whole words without ASCII are in another code page.
_FOREIGN_WORD = re.compile(r"[^\0-\x7f]{4}")


def decode(path: str, data: bytes) -> tuple[str, list[tuple[int, Fault]]]:
    """Return a file's text and, if it is not UTF-8, that fault with its line.

    Raise `InvalidSkillError` if the encoding cannot be told.
    """
    marked = next((name for name, marks in BYTE_ORDER_MARKS.items() if data.startswith(marks)), "")
    line, message = 1, f"the file is saved as {marked or 'UTF-16'}, not UTF-8"
    if not marked and b"\0" not in data[:4]:
        try:
            return data.decode(), []
        except UnicodeDecodeError as failure:
            line = data.count(b"\n", 0, failure.start) + 1
            message = f"the byte 0x{data[failure.start]:02X} is not UTF-8"
    with suppress(UnicodeDecodeError):
        if text := data.decode(marked) if marked else _as_western(data):
            summary = f"converted it from {marked or 'Windows-1252'} to UTF-8"
            return text, [(line, Fault(_RULE, summary, message, _REMEDY))]
    raise InvalidSkillError([Finding.of(_RULE, path, line, message, _REMEDY)])


def _as_western(data: bytes) -> str | None:
    """Read each byte that is not UTF-8 as Windows-1252, if the text looks like that."""
    text = data.decode(errors="surrogateescape")
    if "\0" in text or _FOREIGN_WORD.search(text):
        return None
    return _STRAY_BYTE.sub(
        lambda stray: stray[0].encode(errors="surrogateescape").decode("cp1252"), text
    )
