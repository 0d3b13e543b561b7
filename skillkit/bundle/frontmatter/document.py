"""Reads the bytes of a SKILL.md as leniently as is safe, and records what it had to forgive."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import dataclass

import yaml
from frontmatter.default_handlers import YAMLHandler

from skillkit.bundle.findings import Finding, InvalidSkillError
from skillkit.bundle.frontmatter import quoting
from skillkit.bundle.frontmatter.header import Header, Value, parse_header
from skillkit.errors import LimitError

_BOM = "\ufeff"
# The library's own boundary swallows blank lines, which would shift every line number.
_BOUNDARY = re.compile(r"---(?<![^\r\n]---)[ \t]*(?![^\r\n])")
_HANDLER = YAMLHandler(_BOUNDARY)
_ADD_FRONTMATTER = "Start the file with four lines: ---, name: NAME, description: TEXT, ---."


@dataclass(frozen=True)
class Document:
    """A SKILL.md whose frontmatter could be read.

    `header.text` stands at `text[header_start:]`, unless values had to be quoted to read it.
    Line numbers hold either way.
    """

    path: str
    text: str
    header: Header
    header_start: int
    header_line: int
    fields: Mapping[str, Value]
    body: str
    body_line: int
    findings: tuple[Finding, ...]

    def line_of(self, node: yaml.Node) -> int:
        return self.header_line + node.start_mark.line

    def finding(self, rule: str, at: yaml.Node | None, message: str, remedy: str) -> Finding:
        """Return a finding at a node's line, or else at the start of the frontmatter."""
        line = self.line_of(at) if at else self.header_line
        return Finding.of(rule, self.path, line, message, remedy)

    def key(self, *keys: str) -> yaml.Node | None:
        entry = self.header.entry(*keys)
        return entry[0] if entry else None

    def edited(self, text: str, fields: Value) -> "Document | None":
        """Return `text` as a document, if it has exactly these `fields` and the same body.

        Anchors, tags and rare layouts can make an edit mean more than was meant.
        """
        try:
            result = read_document(self.path, text.encode())
        except InvalidSkillError:
            return None
        return result if result.fields == fields and result.body == self.body else None


def read_document(path: str, data: bytes) -> Document:
    """Parse a SKILL.md, or raise `InvalidSkillError` if its frontmatter cannot be understood."""
    return _DocumentReader(path).read(data)


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _line_at(text: str, offset: int) -> int:
    return 1 + with_line_feeds(text[:offset]).count("\n")


class _DocumentReader:
    def __init__(self, path: str) -> None:
        self._path = path
        self._findings: list[Finding] = []

    def read(self, data: bytes) -> Document:
        text = self._decode(data)
        start, source, body = self._split(text)
        line = _line_at(text, start)
        try:
            header = self._parse(source, line)
        except LimitError as failure:
            remedy = "Move the detail to the body, or to a file of its own."
            raise self._fatal("frontmatter-limit", line, str(failure), remedy) from failure
        fields = header.values or {}
        if not isinstance(fields, dict):
            self._require_spacing(source, line)
            message = "the frontmatter is not a set of keys and values"
            remedy = 'Write each as "key: value", with a space after the colon.'
            raise self._fatal("invalid-yaml", line + 1, message, remedy)
        body_line = _line_at(text, len(text) - len(body)) + bool(body)
        body = with_line_feeds(body).removeprefix("\n")
        findings = tuple(self._findings)
        return Document(self._path, text, header, start, line, fields, body, body_line, findings)

    def _decode(self, data: bytes) -> str:
        remedy = "Save the file as UTF-8."
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:4]:
            raise self._fatal("not-utf8", 1, "the file is saved as UTF-16, not UTF-8", remedy)
        try:
            return data.decode()
        except UnicodeDecodeError as failure:
            line = data.count(b"\n", 0, failure.start) + 1
            message = f"the byte 0x{data[failure.start]:02X} is not UTF-8"
            raise self._fatal("not-utf8", line, message, remedy) from failure

    def _split(self, text: str) -> tuple[int, str, str]:
        """Return the offset of the frontmatter, its text, and the body."""
        if text.startswith(_BOM):
            message = "the file starts with a byte order mark, so some agents drop the skill"
            self._note("byte-order-mark", 1, message, "Save the file as UTF-8 without a BOM.")
        unmarked = text.lstrip(_BOM)
        content = unmarked.lstrip()
        opening = _BOUNDARY.match(content)
        if not opening:
            message = "the file does not start with a line of exactly ---"
            raise self._fatal("missing-frontmatter", 1, message, _ADD_FRONTMATTER)
        if len(content) != len(unmarked):
            message = "there is blank space before the opening ---, so agents see no frontmatter"
            self._note("late-frontmatter", 1, message, "Make --- the very start of the file.")
        start = len(text) - len(content) + opening.end()
        try:
            source, body = _HANDLER.split(content)
        except ValueError as failure:
            message = "the frontmatter has no closing ---"
            remedy = "Add a line of exactly --- after the last key."
            line = _line_at(text, start)
            raise self._fatal("unclosed-frontmatter", line, message, remedy) from failure
        return start, source, body

    def _parse(self, source: str, first_line: int) -> Header:
        try:
            return parse_header(source)
        except yaml.YAMLError:
            bare_values = quoting.find_bare_values(source)
        quoted = quoting.quote_values(source, bare_values)
        try:
            header = parse_header(quoted)
        except yaml.YAMLError as failure:
            self._require_spacing(source, first_line)
            line, cause = _explain(failure, quoted)
            message = f"the frontmatter is not valid YAML: {cause}"
            remedy = 'Write "key: value", indent with spaces, and quote text that has punctuation.'
            raise self._fatal("invalid-yaml", first_line + line, message, remedy) from failure
        for value in bare_values:
            self._note_bare(value, first_line + _line_at(source, value.start) - 1, source)
        return header

    def _require_spacing(self, source: str, first_line: int) -> None:
        faults = list(quoting.find_bad_spacing(source))
        for row, cause in faults:
            message = f"the frontmatter is not valid YAML: {cause}"
            remedy = 'Write "key: value", and indent with plain spaces.'
            self._note("bad-spacing", first_line + row, message, remedy)
        if faults:
            raise InvalidSkillError(self._findings)

    def _note_bare(self, value: quoting.BareValue, line: int, source: str) -> None:
        first = source[value.start]
        if first in "'\"":
            rule, cause = "unquoted-value", "has quotes that do not enclose it properly"
        elif first in "[]{}*&!|>%@`,?-":
            rule, cause = "unquoted-value", f'starts with "{first}"'
        elif ": " in f"{value.text} ":
            rule, cause = "unquoted-colon", 'contains ": "'
        else:
            rule, cause = "unquoted-value", "contains characters that need quotes"
        message = f"the {value.key} {cause}, so YAML cannot read it"
        self._note(rule, line, message, "Quote the whole value.")

    def _note(self, rule: str, line: int, message: str, remedy: str) -> None:
        self._findings.append(Finding.of(rule, self._path, line, message, remedy))

    def _fatal(self, rule: str, line: int, message: str, remedy: str) -> InvalidSkillError:
        self._note(rule, line, message, remedy)
        return InvalidSkillError(self._findings)


def _explain(failure: yaml.YAMLError, source: str) -> tuple[int, str]:
    """Return the line of a YAML error, counted from 0, and its cause."""
    if isinstance(failure, yaml.reader.ReaderError):
        line = source.encode().count(b"\n", 0, failure.position)
        return line, f"it contains the control character U+{failure.character:04X}"
    if not isinstance(failure, yaml.MarkedYAMLError):
        return 0, str(failure)
    # A scanner's problem shows only once it has run past the token that is at fault.
    scanning = isinstance(failure, yaml.scanner.ScannerError) and "tab" not in str(failure.problem)
    mark = (scanning and failure.context_mark) or failure.problem_mark
    line = mark.line if mark else 0
    text = "".join(quoting.LINE_END.split(source)[line : line + 1])
    if text.lstrip(" ").startswith("\t"):
        return line, "this line is indented with a tab"
    if "\xa0" in text:
        return line, "this line has a no-break space (U+00A0) in place of a space"
    if isinstance(failure, yaml.composer.ComposerError):  # Its sentence starts with the context.
        return line, ", ".join(filter(None, [failure.context, failure.problem]))
    return line, " ".join(filter(None, [failure.problem, failure.context]))
