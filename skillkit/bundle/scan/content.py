"""Tells what kind of file this is, and reads it in overlapping windows, so never whole."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from skillkit.bundle.scan.rules import Hit
from skillkit.bundle.scan.script import Syntax

# The suffixes and interpreters of scripts, by the syntax that their comments and strings follow.
_LANGUAGES: dict[Syntax, tuple[str, bytes]] = {
    "python": ("py", rb"python|uv\b"),
    "c": ("[cm]?[jt]s|php|go|rs", rb"node|deno|bun|tsx"),
    "shell": ("sh|bash|zsh|fish|ps1|psm1|bat|cmd|rb|pl|lua|r", rb""),
}
_COMPILED = {
    "a Linux program": rb"\x7fELF",
    "a Windows program": rb"(?s)MZ.{0,62}\x00",
    "a macOS program": rb"\xfe\xed\xfa[\xce\xcf]|[\xce\xcf]\xfa\xed\xfe",
    "a macOS program or a Java class": rb"\xca\xfe\xba\xbe",
    "a WebAssembly module": rb"\x00asm",
}
_COMPRESSED = {
    "zip": rb"PK\x03\x04",
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]1AY",
    "xz": rb"\xfd7zXZ",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "7-Zip": rb"7z\xbc\xaf",
    "RAR": rb"Rar!\x1a",
    "PDF": rb"%PDF-",
}
# Longer than anything that a rule matches or looks around at.
_MARGIN = 4_096
# UTF-32's mark starts with UTF-16's, so it goes first.
_BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


@dataclass(frozen=True)
class Window:
    """A stretch of text that owns the matches from `start` to `end`. The rest is context."""

    text: str
    start: int
    end: int
    first_line: int

    @property
    def is_whole(self) -> bool:
        return (self.start, self.end) == (0, len(self.text))

    def line_at(self, offset: int) -> int:
        return self.first_line + self.text.count("\n", 0, offset)


def script_syntax(path: str, head: bytes) -> Syntax | None:
    """Return the syntax that a file's shebang or else its name implies, if it is a script."""
    for syntax, (suffixes, interpreters) in _LANGUAGES.items():
        if head.startswith(b"#!"):
            if re.search(rb"\b(?:%b)" % interpreters, head[:100].partition(b"\n")[0]):
                return syntax
        elif re.search(rf"(?i)\.(?:{suffixes})\Z", path):
            return syntax
    return None


def find_opaque_content(head: bytes) -> Iterator[Hit]:
    for kind, magic in _COMPILED.items():
        if re.match(magic, head):
            yield Hit("executable", 0, f"is {kind}")
    for kind, magic in _COMPRESSED.items():
        if re.match(magic, head):
            yield Hit("unscanned", 0, f"is a {kind} file, and what it compresses was not scanned")


def encodings(head: bytes) -> list[str]:
    """Return the encodings to try. UTF-8 is always one, as a byte order mark may be a decoy."""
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
