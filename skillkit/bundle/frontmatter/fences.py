"""Finds the frontmatter in a SKILL.md, and repairs the lines around it."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from skillkit.bundle.findings import Finding, InvalidSkillError
from skillkit.bundle.frontmatter.edits import Fault
from skillkit.bundle.frontmatter.quoting import LINE_END, is_yaml_map, line_at
from skillkit.errors import LimitError

BOM = "\ufeff"

_BLANK = r"[^\S\r\n]|[\u200b\ufeff]"
_LINE_START, _END = r"(?<![^\r\n])", r"(?![^\r\n])"
# Too many dashes or too few, escaped ones, and the long ones that editors put for them.
_DASHES = r"(?:\\?-){2,}+|-*+[\u2010-\u2015\u2212\uff0d][-\u2010-\u2015\u2212\uff0d]*+"
_FENCE = rf"(?P<dashes>{_DASHES})(?:{_BLANK})*+{_END}"
_DOTS = rf"\.\.\.[ \t]*+{_END}"  # YAML's own end of a document.
_PREAMBLE = re.compile(r"(?:[\s\u200b\ufeff]+|<!--.*?-->|#[^\r\n]*)*+", re.DOTALL)
_CODE_FENCE = re.compile(r"(?P<ticks>`{3,9}|~{3,9})[ \t]*\w*[ \t]*[\r\n]+")
_OPENING = re.compile(_FENCE)
_EXACT_CLOSING = re.compile(rf"[\r\n](?P<fence>---[ \t]*){_END}")
_ACCESS_KEY = re.compile(rf"""{_LINE_START} *["']?(?:hooks|allowed-tools|metadata)["']? *:""")
_REQUIRED_KEY = re.compile(rf"{_LINE_START}(?:name|description) ?[:\uff1a]", re.IGNORECASE)
_DESCRIPTION = re.compile(rf"{_LINE_START}[ \t]*description ?[:\uff1a]", re.IGNORECASE)

_BYTE_ORDER_MARK = Fault(
    "byte-order-mark",
    "removed the byte order mark",
    "the file starts with a byte order mark, so some agents drop the skill",
    "Save the file as UTF-8 without a BOM.",
)
_LINE_ENDS = Fault(
    "line-ends",
    "changed the line ends to LF",
    "the lines end in CR alone, as on old Macs, so some agents see no frontmatter",
    "Save the file with LF or CRLF line ends.",
)
_BLANK_SPACE = Fault(
    "late-frontmatter",
    "removed the blank space before ---",
    "there is blank space before the opening ---, so agents see no frontmatter",
    "Make --- the very start of the file.",
)
_TEXT_ABOVE = Fault(
    "late-frontmatter",
    "moved the text above the frontmatter to below it",
    "a heading or a comment comes before the opening ---, so agents see no frontmatter",
    "Move it below the closing ---.",
)
_IN_CODE_BLOCK = Fault(
    "bad-fence",
    "took the frontmatter out of its code block",
    "the frontmatter is in a code block, so agents do not see it",
    "Remove the code fences, and put a line of exactly --- before and after the keys.",
)
_SPACE_AFTER_FENCE = Fault(
    "space-after-fence",
    "removed the space after ---",
    "there is blank space after ---, so some agents see no frontmatter",
    "Remove it.",
)


@dataclass(frozen=True)
class _Place:
    """Where the frontmatter is in a file, and what comes before it."""

    preamble: str
    ticks: str
    """The marks that open a code block around it, if there is one."""
    opening: str
    header_start: int
    header_end: int
    body_start: int


class FencedText:
    """A SKILL.md, repaired so that it starts with frontmatter between two lines of `---`.

    A fault that breaks a rule in `skip` is left, if the file can be read with it. Line numbers are
    those of the file as it was saved. A file with no frontmatter raises `InvalidSkillError`.
    """

    def __init__(self, path: str, saved: str, skip: Collection[str]) -> None:
        self.faults: list[tuple[int, Fault]] = []
        self._skip = skip
        text = saved.lstrip(BOM)
        marks = "" if text == saved or self._repairs(_BYTE_ORDER_MARK) else saved[: -len(text)]
        newline = match[0] if (match := LINE_END.search(text)) else "\n"
        if newline == "\r" and self._repairs(_LINE_ENDS):
            text, newline = re.sub("\r(?!\n)", "\n", text), "\n"

        place = _locate(path, text)
        header, body = text[place.header_start : place.header_end], text[place.body_start :]
        self.header_line = line_at(text, place.header_start)
        self.body_line = line_at(text, place.header_end) + bool(body)
        opening, closing = self._fences(text, place)
        if not place.opening:
            header, self.header_line = newline + header, self.header_line - 1
        elif place.ticks:
            body, fenced = _without_closing_ticks(body, place.ticks), body
            self.body_line += not fenced.startswith(body)
        if above := re.sub(r"\A[\s\u200b\ufeff]+", "", place.preamble).rstrip():
            self.faults.append((1, _TEXT_ABOVE))
            self.body_line -= line_at(above, len(above))
            body = newline + above + (body or newline)
        elif place.preamble:
            self.faults.append((1, _BLANK_SPACE))
        self.text = marks + opening + header + closing + body

    def _fences(self, text: str, place: _Place) -> tuple[str, str]:
        """Return the lines to put before and after the frontmatter."""
        opening, closing = place.opening, text[place.header_end : place.body_start]
        lines = [(self.header_line, opening), (line_at(text, place.header_end), closing)]
        if place.ticks:
            self.faults.append((line_at(text, len(place.preamble)), _IN_CODE_BLOCK))
        elif wrong := [(line, fence) for line, fence in lines if fence.rstrip(" \t") != "---"]:
            self.faults.append((wrong[0][0], _bad_fence(wrong[0][1])))
        elif spaced := [line for line, fence in lines if fence != "---"]:
            is_left = not self._repairs(_SPACE_AFTER_FENCE, spaced[0])
            return (opening, closing) if is_left else ("---", "---")
        return "---", "---"

    def _repairs(self, fault: Fault, line: int = 1) -> bool:
        if fault.rule not in self._skip:
            self.faults.append((line, fault))
        return fault.rule not in self._skip


def _locate(path: str, text: str) -> _Place:
    preamble = match[0] if (match := _PREAMBLE.match(text)) else ""
    code = _CODE_FENCE.match(text, len(preamble))
    ticks, start = (code["ticks"], code.end()) if code else ("", len(preamble))
    opening = _OPENING.match(text, start)
    if not opening and not _REQUIRED_KEY.match(text, start):
        raise _no_frontmatter(path, text)
    start = opening.end() if opening else start
    indent = preamble[len(preamble.rstrip(" \t")) :]  # The whole file may have been indented.
    ending = rf"{ticks}[ \t]*{_END}" if ticks and not opening else f"{_FENCE}|{_DOTS}"
    closing = re.compile(rf"[\r\n](?P<fence>(?:{indent[:80]})?(?:{ending}))").search(text, start)
    is_plain = opening and opening["dashes"] == "---" and not (ticks or preamble.strip())
    if is_plain and closing and closing["fence"].rstrip(" \t") != "---":
        closing = _closing_for_agents(text, start, closing)
    # With a heading above or a fence missing, this may be only prose and a horizontal rule.
    end = closing.end() if closing else len(text)
    if not is_plain and not _DESCRIPTION.search(text, start, end):
        raise _no_frontmatter(path, text)
    if closing:
        return _Place(preamble, ticks, opening[0] if opening else "", start, *closing.span("fence"))
    if not opening:
        raise _no_frontmatter(path, text)
    message = "the frontmatter has no closing ---"
    remedy = "Add a line of exactly --- after the last key."
    line = line_at(text, start)
    raise InvalidSkillError([Finding.of("unclosed-frontmatter", path, line, message, remedy)])


def _closing_for_agents(text: str, start: int, odd: re.Match[str]) -> re.Match[str]:
    """Return the exact fence after an odd one if agents could read keys up to it, or else `odd`.

    Otherwise a line of dashes within quotes would hide the keys below it, and what they ask for.
    """
    if not (exact := _EXACT_CLOSING.search(text, odd.start())):
        return odd
    with suppress(LimitError):
        if not is_yaml_map(text[start : exact.start()]):
            return exact if _ACCESS_KEY.search(text, odd.end(), exact.start()) else odd
    return exact


def _no_frontmatter(path: str, text: str) -> InvalidSkillError:
    message = "the file does not start with a line of exactly ---"
    remedy = "Start the file with four lines: ---, name: NAME, description: TEXT, ---."
    if not text.strip():
        message = "the file is empty, with no --- to start it"
    elif key := _DESCRIPTION.search(text):
        message += f", though line {line_at(text, key.start())} has a description"
        remedy = "If that is the frontmatter, put it at the very top, between two lines of ---."
    return InvalidSkillError([Finding.of("missing-frontmatter", path, 1, message, remedy)])


def _bad_fence(written: str) -> Fault:
    cause = f"a fence is {written[:20]!a}, not ---" if written else "there is no opening ---"
    message = f"{cause}, so agents see no frontmatter"
    remedy = "Put a line of exactly three hyphens before and after the keys."
    return Fault("bad-fence", "put --- around the frontmatter", message, remedy)


def _without_closing_ticks(body: str, ticks: str) -> str:
    """Remove the end of a code block that holds the frontmatter alone, or the whole file."""
    fences = list(re.finditer(rf"(?:\r\n|\r|\n){ticks}(?P<language>[^\r\n]*)", body))
    if len(fences) % 2 == 0:  # The body's own code blocks come in pairs.
        return body
    for fence in fences[0], fences[-1]:
        before, after = body[: fence.start()], body[fence.end() :]
        if not fence["language"].strip() and not (before.strip() and after.strip()):
            return before + after
    return body
