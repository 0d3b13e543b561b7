"""Prepares a skill's files and their differences, cut to what a page can hold."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from markupsafe import Markup

from skillkit import wire
from skillkit.bundle import Bundle, BundleFile
from skillkit.bundle.diff.compare import Diff
from skillkit.bundle.diff.hunks import Allowance, Hunk
from skillkit.bundle.files.limits import KB, MB
from skillkit.bundle.frontmatter.document import read_document
from skillkit.errors import NotFoundError
from skillkit_registry.web import formatting, markdown

MAX_MARKDOWN_BYTES = 128 * KB
MAX_SOURCE_BYTES = 1 * MB
MAX_LINES = 20_000

_SHOWN_ELSEWHERE = ("name", "description", "metadata")
_KINDS = {"+": "added", "-": "removed", " ": "same"}


@dataclass(frozen=True)
class Instructions:
    file: BundleFile
    html: Markup | None = None
    """The rendered body, or None if the file is too long to render."""
    facts: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class DiffRow:
    kind: str
    text: str
    old: int | None = None
    new: int | None = None


def instructions(bundle: Bundle, version: wire.Version) -> Instructions:
    file = bundle.skill_file
    assert file, "a published skill has a SKILL.md"
    if file.size > MAX_MARKDOWN_BYTES:
        return Instructions(file)
    document = read_document(file.path, file.read())
    html = markdown.render(document.body, file_url=partial(formatting.file_url, version))
    facts = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in document.fields.items()
        if key not in _SHOWN_ELSEWHERE
    }
    return Instructions(file, html, facts)


def find_file(bundle: Bundle, path: str) -> BundleFile:
    if file := next((each for each in bundle.files if each.path == path), None):
        return file
    raise NotFoundError(f"this version has no file {path!r}", hint="See its Files tab.")


def source_lines(file: BundleFile) -> list[str]:
    """Return a file's lines, or an empty list if it is not text or is too long."""
    if not 0 < file.size <= MAX_SOURCE_BYTES:
        return []
    try:
        text = file.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        return []
    # `splitlines` would hide a lone CR or a form feed, neither of which ends a line for a shell.
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    return [] if "\0" in text or len(lines) > MAX_LINES else lines


def diff_rows(diff: Diff) -> dict[str, list[DiffRow]]:
    """Return each file's rows by its path, for as many files as fit on one page."""
    room = Allowance(MAX_LINES)
    return {
        file.path: [row for hunk in file.hunks for row in _rows(hunk)]
        for file in diff.files
        if file.hunks and room.take(sum(len(hunk.lines) for hunk in file.hunks))
    }


def _rows(hunk: Hunk) -> Iterator[DiffRow]:
    yield DiffRow("hunk", hunk.heading)
    old, new = hunk.old_start, hunk.new_start
    for line in hunk.lines:
        in_old, in_new = line[0] in " -", line[0] in " +"
        kind = _KINDS.get(line[0], "hunk")
        yield DiffRow(kind, line, old if in_old else None, new if in_new else None)
        old, new = old + in_old, new + in_new
