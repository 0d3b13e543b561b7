"""Decode a command's output as text, with one line in place of each binary part."""

import codecs

from skillkit.tools.shell import binary

SHORTEST_TAIL = 16
"""Fewer bytes than this after binary data, with no line break, are taken as part of it."""


class OutputDecoder:
    """A decoder reads one stream as UTF-8. Stray bytes in text become U+FFFD."""

    def __init__(self) -> None:
        self._held = b""  # Half a character or, in a binary part, what may be the text after it.
        self._format: binary.BinaryFormat | None = None
        self._skipped = 0
        self._mid_line = False

    def decode(self, data: bytes) -> str:
        pieces = []
        data, self._held = self._held + data, b""
        while data:
            text, data = self._skip(data, self._format) if self._format else self._read(data)
            if text:
                pieces.append(text)
                self._mid_line = not text.endswith("\n")
        return "".join(pieces)

    def flush(self, *, final: bool = False) -> str:
        """Report a pending binary part now. With `final`, also flush an incomplete character."""
        if not (self._format or final):
            return ""
        line, rest, self._held = "", self._held, b""
        if self._format:
            leftover = binary.leftover_length(rest, self._format)
            if b"\n" not in rest[leftover:] and len(rest) - leftover < SHORTEST_TAIL:
                leftover = len(rest)
            line, rest = self._end_part(self._format, leftover), rest[leftover:]
        return line + rest.decode(errors="replace")

    def _read(self, data: bytes) -> tuple[str, bytes]:
        """Return the text before any binary part, and the bytes from there on."""
        text, used = codecs.utf_8_decode(data, "replace", False)
        # These two scans are all that a flood of plain text pays.
        if (b"\0" in data or "\ufffd" in text) and (found := binary.find_start(data)):
            start, self._format = found
            self._skipped = 1  # Its first byte is used up here, so that decoding always advances.
            return data[:start].decode(errors="replace"), data[start + 1 :]
        self._held = data[used:]
        return text, b""

    def _skip(self, data: bytes, kind: binary.BinaryFormat) -> tuple[str, bytes]:
        """Pass over binary data. If it ends, return its line and the bytes that follow it."""
        end, may_go_on = binary.find_end(data, kind)
        self._skipped += end
        if may_go_on:
            self._held = data[end:]
            return "", b""
        leftover = binary.leftover_length(data[end:], kind)
        return self._end_part(kind, leftover), data[end + leftover :]

    def _end_part(self, kind: binary.BinaryFormat, leftover: int) -> str:
        gap, size = "\n" * self._mid_line, self._skipped + leftover
        self._format, self._mid_line = None, False
        return f"{gap}[Binary output left out: {kind.name}, {size:,} bytes; {kind.advice}]\n"
