"""Apply hunks to a file's bytes, leaving every line that they do not change as it was."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from skillkit.tools.patch.matching import HunkMatcher
from skillkit.tools.patch.parser import Hunk, Line, PatchError, quoted

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_WORD = re.compile(r"[\w\udc80-\udcff\ufffd]+")
_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"": "utf-8",
}


class _PlacedHunk(NamedTuple):
    start: int
    number: int
    hunk: Hunk


def apply_hunks(data: bytes, hunks: Sequence[Hunk]) -> bytes:
    """Return the updated file, or raise `PatchError` with the hunk that does not fit."""
    bom = next(filter(data.startswith, _ENCODINGS))
    try:
        text = data.removeprefix(bom).decode(_ENCODINGS[bom], "surrogateescape")
    except UnicodeDecodeError:
        raise PatchError("it is not text; change it with a command") from None
    if "\r" in text and "\n" not in text:
        text = _apply(text.replace("\r", "\n"), hunks).replace("\n", "\r")
    else:
        text = _apply(text, hunks)
    return bom + text.encode(_ENCODINGS[bom], "surrogateescape")


def _apply(text: str, hunks: Sequence[Hunk]) -> str:
    usual_ending = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
    unfinished = bool(text) and not text.endswith("\n")
    lines = _LINE.findall(text + usual_ending * unfinished)
    matcher = HunkMatcher(list(map(_bare, lines)), stray_bytes=bool(_STRAY_BYTE.search(text)))

    updated: list[str] = []
    done = 0
    for start, number, hunk in sorted(_place(hunks, matcher)):
        if start < done:
            raise PatchError(f"hunk {number} overlaps another. Join the two")
        old = lines[start : start + len(hunk.old)]
        updated += [*lines[done:start], *_rewrite(hunk, old, usual_ending)]
        done = start + len(old)
    text = "".join([*updated, *lines[done:]])
    return _bare(text) if unfinished else text


def _place(hunks: Sequence[Hunk], matcher: HunkMatcher) -> Iterator[_PlacedHunk]:
    alike = Counter(tuple(hunk.old) for hunk in hunks)
    cursor = 0
    for number, given in enumerate(hunks, 1):
        for hunk in (given, _without_blank_edges(given)):
            if starts := matcher.candidates(hunk, cursor):
                break
        # As many like hunks as places can only mean one for each, in order.
        if len(starts) not in (1, alike[tuple(given.old)]):
            raise PatchError(f"hunk {number} {matcher.explain(hunk, starts)}")
        alike[tuple(given.old)] -= 1
        # Context has done its work now, and neighbouring hunks may share it.
        changed = [offset for offset, line in enumerate(hunk.lines) if line.mark != " "]
        if not changed:
            cursor = starts[0]
            continue
        lines = _reindented(hunk.lines, matcher.lines_at(starts[0], len(hunk.old)), number)
        core = replace(hunk, lines=lines[changed[0] : changed[-1] + 1])
        cursor = starts[0] + changed[0] + len(core.old)
        yield _PlacedHunk(starts[0] + changed[0], number, core)


def _without_blank_edges(hunk: Hunk) -> Hunk:
    """Drop a hunk's outer blank context, which models often add though the file lacks it."""
    solid = [n for n, line in enumerate(hunk.lines) if line.mark != " " or line.text.strip()]
    trimmed = replace(hunk, lines=hunk.lines[solid[0] : solid[-1] + 1]) if solid else hunk
    return trimmed if trimmed.old else hunk


def _reindented(lines: Sequence[Line], found: Sequence[str], number: int) -> list[Line]:
    """Correct the added lines by the same slip of indentation that the matched lines show."""
    old = (line for line in lines if line.mark != "+")
    pairs = [(line, actual) for line, actual in zip(old, found, strict=True) if actual.strip()]
    # Removed lines are the better witness: context often lacks only the space that marks it.
    witnesses = [pair for pair in pairs if pair[0].mark == "-"] or [
        (line, actual) for line, actual in pairs if _indent(actual) != f" {_indent(line.text)}"
    ]
    indents = [(_indent(line.text), _indent(actual)) for line, actual in witnesses]
    if not indents or not any(line.mark == "+" for line in lines):
        return list(lines)
    for correct in _corrections(*indents[0]):
        if all(correct(written) == actual for written, actual in indents):
            return [
                Line("+", correct(_indent(line.text)) + line.text.lstrip(" \t"))
                if line.mark == "+" and line.text.strip()
                else line
                for line in lines
            ]
    example = next(actual for line, actual in witnesses if _indent(line.text) != _indent(actual))
    raise PatchError(f"hunk {number} is indented unlike the file, which has {quoted(example)}")


def _corrections(written: str, actual: str) -> Iterator[Callable[[str], str]]:
    yield lambda indent: indent
    if written and actual and ("\t" in written) != ("\t" in actual):
        width = max(len(written), len(actual)) // min(len(written), len(actual))
        old, new = ("\t", " " * width) if "\t" in written else (" " * width, "\t")
        yield lambda indent: indent.replace(old, new)
    elif actual.endswith(written):
        yield lambda indent: actual.removesuffix(written) + indent
    elif written.endswith(actual):
        yield lambda indent: indent.removeprefix(written.removesuffix(actual))


def _rewrite(hunk: Hunk, old: Sequence[str], usual_ending: str) -> Iterator[str]:
    ending = old[0].removeprefix(_bare(old[0])) if old else usual_ending
    # The model was shown U+FFFD for each byte that is not UTF-8, and can only copy that.
    words = {
        word.encode(errors="surrogateescape").decode(errors="replace"): word
        for line in filter(_STRAY_BYTE.search, old)
        for word in _WORD.findall(line)
    }
    remaining = iter(old)
    for mark, text in hunk.lines:
        if mark == "+":
            restored = _WORD.sub(lambda word: words.get(word[0], word[0]), text) if words else text
            yield restored + ending
        elif (kept := next(remaining)) and mark == " ":
            yield kept


def _bare(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
