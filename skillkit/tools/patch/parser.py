"""Parse the `*** Begin Patch` format, forgiving the slips that leave its meaning clear."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

MAX_CHARACTERS = 2_000_000
MAX_SECTIONS = 200
LINE_SHOWN = 200

BEGIN, END, END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"

_HEADER = re.compile(r"\*\*\* (Add File|Delete File|Update File|Move to):(.*)", re.IGNORECASE)
_LINE_NUMBERS = re.compile(r"-\d+(?:,\d+)? \+\d+(?:,\d+)? @@ ")
_KINDS: dict[str, "Kind"] = {"add file": "add", "delete file": "delete", "update file": "update"}

Kind = Literal["add", "delete", "update"]


class PatchError(Exception):
    """The patch cannot be applied. The message tells the model why, and what to do next."""


class Line(NamedTuple):
    mark: str
    """This is a space for context, "-" for a line to remove, or "+" for a line to add."""
    text: str


@dataclass
class Hunk:
    anchors: list[str] = field(default_factory=list)
    """These are the texts of its `@@` lines, outermost first."""
    lines: list[Line] = field(default_factory=list)
    at_end: bool = False

    @property
    def old(self) -> list[str]:
        """The file must have these lines."""
        return [line.text for line in self.lines if line.mark != "+"]


@dataclass
class Section:
    """A section is what a patch does to one file. An added file's lines are its only hunk."""

    kind: Kind
    path: str
    move_to: str | None = None
    hunks: list[Hunk] = field(default_factory=list)


def parse(patch: str) -> list[Section]:
    """Return the patch's sections in order, or raise `PatchError` at its first fault."""
    if len(patch) > MAX_CHARACTERS:
        raise PatchError(f"the patch is over {MAX_CHARACTERS:,} characters; split it")
    sections: list[Section] = []
    for number, line in _body(patch):
        try:
            _read_line(line, sections)
        except PatchError as error:
            raise PatchError(f"line {number} of the patch, {quoted(line)}: {error}") from None
    if not 0 < len(sections) <= MAX_SECTIONS:
        raise PatchError(f"a patch must name between 1 and {MAX_SECTIONS} files")
    for section in sections:
        changes = any(line.mark != " " for hunk in section.hunks for line in hunk.lines)
        if section.kind == "update" and not (changes or section.move_to):
            raise PatchError(f"the update of {section.path} has no line that starts with + or -")
    return sections


def quoted(line: str) -> str:
    return repr(line[:LINE_SHOWN]) + "…" * (len(line) > LINE_SHOWN)


def _body(patch: str) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines inside the envelope, which may be in a fence or a here-document."""
    inside, blanks = False, 0
    lines = [line.removesuffix("\r") for line in patch.lstrip("\ufeff \t").split("\n")]
    for number, line in enumerate(lines, 1):
        marker = line.rstrip().removesuffix(" ***")
        if marker in (BEGIN, END):
            inside, blanks = marker == BEGIN, 0
        elif not inside:
            if _HEADER.match(line) or line.startswith("@@"):
                raise PatchError(f"line {number} is not between {BEGIN!r} and {END!r}")
        elif not line:
            blanks += 1
        else:
            # An empty line has lost its mark, unless it only sets a hunk or a file apart.
            if not (line.startswith("@@") or _HEADER.match(line)):
                yield from ((number - back, "") for back in range(blanks, 0, -1))
            blanks = 0
            yield number, line
    if inside or BEGIN not in patch:
        raise PatchError(f"the patch's first line must be {BEGIN!r}, and its last {END!r}")


def _read_line(line: str, sections: list[Section]) -> None:
    if header := _HEADER.match(line):
        _read_header(header[1].lower(), header[2].strip(), sections)
    elif not sections:
        raise PatchError("expected '*** Add File: ', '*** Update File: ' or '*** Delete File: '")
    elif line.startswith("\\ No newline"):
        return
    elif sections[-1].kind == "update":
        _read_update_line(line, sections[-1].hunks)
    elif sections[-1].kind == "delete":
        if line and not line.startswith(("-", "@@")):
            raise PatchError("nothing may follow '*** Delete File: '")
    elif line.startswith("+") or not line.strip():
        sections[-1].hunks[0].lines.append(Line("+", line[1:]))
    elif line.rstrip() not in ("@@", END_OF_FILE):
        raise PatchError("every line of an added file must start with +")


def _read_header(name: str, path: str, sections: list[Section]) -> None:
    if not path or "\0" in path or path.endswith("/"):
        raise PatchError("give the path of a file")
    if name in _KINDS:
        sections.append(Section(_KINDS[name], path, hunks=[Hunk()] if name == "add file" else []))
    elif sections and sections[-1].kind == "update" and not sections[-1].move_to:
        sections[-1].move_to = path
    else:
        raise PatchError("a move must follow '*** Update File: '")


def _read_update_line(line: str, hunks: list[Hunk]) -> None:
    is_end = line.rstrip() == END_OF_FILE
    if line.startswith("*** ") and not is_end:
        raise PatchError("this is no header; if it is a line of the file, put a space before it")
    # Several @@ lines in a row lead to one hunk, such as a class and then its method.
    if not hunks or hunks[-1].at_end or (line.startswith("@@") and hunks[-1].lines):
        hunks.append(Hunk())
    if is_end:
        hunks[-1].at_end = True
    elif line.startswith("@@"):
        anchor = _LINE_NUMBERS.sub("", line[2:].strip(), count=1).removesuffix("@@").strip()
        hunks[-1].anchors += [anchor] if anchor else []
    else:
        mark, text = (line[0], line[1:]) if line.startswith((" ", "-", "+")) else (" ", line)
        hunks[-1].lines.append(Line(mark, text.removeprefix("\ufeff")))
