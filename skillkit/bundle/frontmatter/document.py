"""Reads the bytes of a SKILL.md as leniently as is safe, and records what it had to forgive."""

import codecs
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import yaml
from frontmatter.default_handlers import YAMLHandler

from skillkit.bundle.findings import Finding, InvalidSkillError
from skillkit.bundle.frontmatter.edits import Fault
from skillkit.bundle.frontmatter.fences import BOM, FencedText
from skillkit.bundle.frontmatter.header import Header, Value
from skillkit.bundle.frontmatter.quoting import LINE_END
from skillkit.bundle.frontmatter.repairs import VALUE_REPAIRS, HeaderRepairer, ValueRepair
from skillkit.errors import LimitError

# The library's own boundary swallows blank lines, which would shift every line number.
_HANDLER = YAMLHandler(re.compile(r"---(?<![^\r\n]---)[ \t]*(?![^\r\n])"))
_HEADING_AFTER_GAP = re.compile(r"^\n#+ ", re.MULTILINE)


@dataclass(frozen=True)
class Document:
    """A SKILL.md whose frontmatter could be read. Line numbers are those of the saved file."""

    path: str
    text: str
    """The file as it was saved."""
    header: Header
    """The frontmatter with its `faults` repaired."""
    around_header: tuple[str, str]
    """The repaired file's text before `header.text`, and after it."""
    header_lines: Sequence[int]
    body: str
    body_line: int
    faults: Sequence[tuple[int, Fault]]
    """What was repaired, and on which line."""

    @property
    def fields(self) -> Mapping[str, Value]:
        return self.header.fields

    @property
    def findings(self) -> tuple[Finding, ...]:
        return _as_findings(self.path, self.faults)

    def line_of(self, node: yaml.Node) -> int:
        return _line(self.header_lines, node.start_mark.line)

    def finding(self, rule: str, at: yaml.Node | None, message: str, remedy: str) -> Finding:
        """Return a finding at a node's line, or else at the start of the frontmatter."""
        line = self.line_of(at) if at else _line(self.header_lines, 0)
        return Finding.of(rule, self.path, line, message, remedy)

    def key(self, *keys: str) -> yaml.Node | None:
        entry = self.header.entry(*keys)
        return entry[0] if entry else None


def read_document(
    path: str,
    data: bytes,
    *,
    repairs: Iterable[ValueRepair] = VALUE_REPAIRS,
    skip: Collection[str] = (),
) -> Document:
    """Parse a SKILL.md, or raise `InvalidSkillError` if its frontmatter cannot be understood.

    Its faults are repaired in memory, but for those that break a rule in `skip`.
    """
    text = _decode(path, data)
    fenced = FencedText(path, text, skip)
    source, body = _HANDLER.split(fenced.text.lstrip(BOM))
    repairer = HeaderRepairer(source, fenced.header_line, skip)

    def refusal(rule: str, row: int, message: str, remedy: str) -> InvalidSkillError:
        cause = Finding.of(rule, path, _line(repairer.lines, row), message, remedy)
        return InvalidSkillError([*_as_findings(path, fenced.faults), cause])

    try:
        header = repairer.repair(repairs)
    except LimitError as failure:
        remedy = "Move the detail to the body, or to a file of its own."
        raise refusal("frontmatter-limit", 0, str(failure), remedy) from failure
    except yaml.YAMLError as failure:
        row, cause = _explain(failure, repairer.text)
        remedy = 'Write "key: value", indent with spaces, and quote text that has punctuation.'
        if _HEADING_AFTER_GAP.search("\n".join(LINE_END.split(repairer.text)[: row + 1])):
            remedy = "If this line is of the body, add the closing --- after the last key."
        message = f"the frontmatter is not valid YAML: {cause}"
        raise refusal("invalid-yaml", row, message, remedy) from failure
    if header.values and not header.fields:
        remedy = 'Write each as "key: value", with a space after the colon.'
        raise refusal("invalid-yaml", 1, "the frontmatter is not a set of keys and values", remedy)
    start = fenced.text.index(source, fenced.text.index("---") + len("---"))
    return Document(
        path=path,
        text=text,
        header=header,
        around_header=(fenced.text[:start], fenced.text[start + len(source) :]),
        header_lines=repairer.lines,
        body=with_line_feeds(body).removeprefix("\n"),
        body_line=fenced.body_line,
        faults=(*fenced.faults, *repairer.faults),
    )


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _decode(path: str, data: bytes) -> str:
    line, message = 1, "the file is saved as UTF-16, not UTF-8"
    if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and b"\0" not in data[:4]:
        try:
            return data.decode()
        except UnicodeDecodeError as failure:
            line = data.count(b"\n", 0, failure.start) + 1
            message = f"the byte 0x{data[failure.start]:02X} is not UTF-8"
    remedy = "Save the file as UTF-8."
    raise InvalidSkillError([Finding.of("not-utf8", path, line, message, remedy)])


def _line(lines: Sequence[int], row: int) -> int:
    """Return the line of one of YAML's rows, which may also end at a few rare characters."""
    return max(lines[min(row, len(lines) - 1)], 1)


def _as_findings(path: str, faults: Iterable[tuple[int, Fault]]) -> tuple[Finding, ...]:
    return tuple(Finding.of(it.rule, path, line, it.message, it.remedy) for line, it in faults)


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
    text = "".join(LINE_END.split(source)[line : line + 1])
    if text.lstrip(" ").startswith("\t"):
        return line, "this line is indented with a tab"
    if "\xa0" in text:
        return line, "this line has a no-break space (U+00A0) in place of a space"
    if isinstance(failure, yaml.composer.ComposerError):  # Its sentence starts with the context.
        return line, ", ".join(filter(None, [failure.context, failure.problem]))
    return line, " ".join(filter(None, [failure.problem, failure.context]))
