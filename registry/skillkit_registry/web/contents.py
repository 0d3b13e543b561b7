"""Prepares a skill's files and their differences, cut to what a page can hold."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from markupsafe import Markup

from skillkit import wire
from skillkit.bundle import Bundle, BundleFile
from skillkit.bundle.diff.compare import Diff
from skillkit.bundle.diff.hunks import Allowance, Hunk
from skillkit.bundle.files.limits import KB, MB
from skillkit.bundle.frontmatter.document import read_document, with_line_feeds
from skillkit.errors import NotFoundError
from skillkit_registry.web import formatting, markdown
from skillkit_registry.web.links import LinkResolver, image_type

MAX_MARKDOWN_BYTES = 128 * KB
MAX_SOURCE_BYTES = 1 * MB
MAX_LINES = 20_000

_MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx")
_FRONTMATTER = re.compile(r"---[ \t]*\n(?![ \t]*\n)(.*?\n)---[ \t]*$", re.DOTALL | re.MULTILINE)
_SHOWN_ELSEWHERE = ("name", "description", "metadata")
_KINDS = {"+": "added", "-": "removed", " ": "same"}


@dataclass(frozen=True)
class Instructions:
    file: BundleFile
    html: Markup | None = None
    """The rendered body, or None if the file is too long to render."""
    facts: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class FileView:
    file: BundleFile
    lines: list[Markup]
    """Each line with its line end, or none if the file is not text or is too long."""
    html: Markup | None
    """The rendered file, or None if it is not Markdown or is too long to render."""

    @property
    def is_markdown(self) -> bool:
        return self.file.path.lower().endswith(_MARKDOWN_SUFFIXES)

    @property
    def is_image(self) -> bool:
        """Only an SVG can be text as well. Other text, such as a Git LFS pointer, is no image."""
        kind = image_type(self.file.path)
        return kind == "image/svg+xml" or bool(kind and not self.lines)

    @property
    def is_prose(self) -> bool:
        """Whether a line may run right to left. In code, that would move its symbols."""
        return self.is_markdown or self.file.path.lower().endswith(".txt")


@dataclass(frozen=True)
class DiffRow:
    kind: str
    text: Markup
    old: int | None = None
    new: int | None = None


def instructions(bundle: Bundle, version: wire.Version) -> Instructions:
    file = bundle.skill_file
    assert file, "a published skill has a SKILL.md"
    if file.size > MAX_MARKDOWN_BYTES:
        return Instructions(file)
    document = read_document(file.path, file.read())
    html = markdown.render(document.body, LinkResolver(version, bundle, file.path))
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


def view_file(bundle: Bundle, version: wire.Version, file: BundleFile) -> FileView:
    text = _text(file)
    # `splitlines` would hide a lone CR or a form feed, neither of which ends a line for a shell.
    lines = formatting.reveal_parts(re.findall(r".*\n|.+", text), verbatim=True)
    view = FileView(file, lines, None)
    if not (view.is_markdown and text and file.size <= MAX_MARKDOWN_BYTES):
        return view
    header = _FRONTMATTER.match(text := with_line_feeds(text))
    body, frontmatter = (text[header.end() :], header[1]) if header else (text, "")
    links = LinkResolver(version, bundle, file.path)
    return FileView(file, lines, markdown.render(body, links, frontmatter=frontmatter))


def _text(file: BundleFile) -> str:
    """Return a file's text with LF line ends, or nothing if it is not text or is too long."""
    if file.size > MAX_SOURCE_BYTES:
        return ""
    try:
        text = file.read().decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        return ""
    return "" if "\0" in text or text.count("\n", 0, -1) >= MAX_LINES else text


def diff_rows(diff: Diff) -> dict[str, list[DiffRow]]:
    """Return each file's rows by its path, for as many files as fit on one page."""
    room = Allowance(MAX_LINES)
    return {
        file.path: [row for hunk in file.hunks for row in _rows(hunk)]
        for file in diff.files
        if file.hunks and room.take(sum(len(hunk.lines) for hunk in file.hunks))
    }


def _rows(hunk: Hunk) -> Iterator[DiffRow]:
    yield DiffRow("hunk", formatting.reveal(hunk.heading))
    old, new = hunk.old_start, hunk.new_start
    for line in hunk.lines:
        # The sign is not part of the file, so it has no say in what counts as hidden.
        [text] = formatting.reveal_parts([line[1:]], verbatim=True)
        in_old, in_new = line[0] in " -", line[0] in " +"
        kind = _KINDS.get(line[0], "hunk")
        yield DiffRow(kind, line[0] + text, old if in_old else None, new if in_new else None)
        old, new = old + in_old, new + in_new
