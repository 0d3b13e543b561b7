"""Compares two bundles: their frontmatter, requested access, files and text."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from skillkit.bundle.diff.hunks import Allowance, Hunk, find_hunks
from skillkit.bundle.files.bundle import Bundle, BundleFile
from skillkit.bundle.files.limits import MB
from skillkit.bundle.frontmatter.document import Document, with_line_feeds
from skillkit.bundle.frontmatter.header import Value
from skillkit.bundle.frontmatter.quoting import LINE_END
from skillkit.bundle.requested import AccessKind, requested_access, uncovered

# Text past these limits is reported as changed, without its lines.
MAX_FILE_TEXT_BYTES = 1 * MB
MAX_TEXT_BYTES = 16 * MB
MAX_LINES = 200_000
_MAX_STEPS = 4_000_000

_LINE_END_NAMES = {"\n": "LF", "\r\n": "CRLF", "\r": "CR"}

Status = Literal["added", "removed", "changed"]
Content = Literal["text", "line-ends", "binary", "too-large", "same"]
SideName = Literal["old", "new"]


@dataclass(frozen=True)
class FieldChange:
    """A changed frontmatter value at the path `keys`. A side that lacks the value has None."""

    keys: tuple[str, ...]
    old: "Value | None"
    new: "Value | None"


@dataclass(frozen=True)
class AccessChange:
    kind: AccessKind
    value: str
    status: Literal["added", "removed"]


@dataclass(frozen=True)
class FileState:
    size: int
    executable: bool


@dataclass(frozen=True)
class FileChange:
    """A changed file. Its `content` is `same` if only the mode changed, and `text` has hunks.

    Hunks ignore the kind of line end. If that changed, `line_ends` names the old and the new.
    """

    path: str
    status: Status
    old: FileState | None
    new: FileState | None
    content: Content = "same"
    line_ends: tuple[str, str] | None = None
    hunks: tuple[Hunk, ...] = ()

    @property
    def lines_added(self) -> int:
        return sum(line.startswith("+") for hunk in self.hunks for line in hunk.lines)

    @property
    def lines_removed(self) -> int:
        return sum(line.startswith("-") for hunk in self.hunks for line in hunk.lines)


@dataclass(frozen=True)
class Diff:
    """The changes between two bundles, all of whose text is untrusted.

    A side that is listed in `unreadable` counts as having no frontmatter.
    """

    metadata: tuple[FieldChange, ...]
    access: tuple[AccessChange, ...]
    files: tuple[FileChange, ...]
    instructions_changed: bool
    unreadable: tuple[SideName, ...]

    @property
    def identical(self) -> bool:
        return not self.files


def compare(old: Bundle, new: Bundle) -> Diff:
    """Return what differs between two bundles, neither of which need be valid."""
    before, after = old.document(), new.document()
    old_fields, new_fields = _fields(before), _fields(after)
    old_access, new_access = requested_access(old), requested_access(new)
    sides: dict[SideName, Document | None] = {"old": before, "new": after}
    return Diff(
        metadata=tuple(
            FieldChange(keys, old_fields.get(keys), new_fields.get(keys))
            for keys in old_fields | new_fields
            if old_fields.get(keys) != new_fields.get(keys)
        ),
        access=(
            *(AccessChange(*each, "added") for each in uncovered(new_access, by=old_access)),
            *(AccessChange(*each, "removed") for each in uncovered(old_access, by=new_access)),
        ),
        files=tuple(_file_changes(old, new)),
        instructions_changed=(before.body if before else "") != (after.body if after else ""),
        unreadable=tuple(name for name, document in sides.items() if document is None),
    )


def _fields(document: Document | None) -> dict[tuple[str, ...], Value]:
    """Return each value by its path of keys, with the entries of `metadata` one by one."""
    written = document.fields if document else {}
    fields: dict[tuple[str, ...], Value] = {(key,): each for key, each in written.items()}
    if isinstance(metadata := written.get("metadata"), dict):
        del fields["metadata",]
        fields |= {("metadata", key): each for key, each in metadata.items()}
    return fields


def _file_changes(old: Bundle, new: Bundle) -> Iterator[FileChange]:
    before, after = ({file.path: file for file in bundle.files} for bundle in (old, new))
    texts = _TextComparer()
    # SKILL.md goes first, so that bulky files cannot use up the limits and hide it.
    first = {file.path for file in (old.skill_file, new.skill_file) if file}
    for path in sorted(before | after, key=lambda path: (path not in first, path)):
        was, now = before.get(path), after.get(path)
        status: Status = "changed" if was and now else "added" if now else "removed"
        change = FileChange(path, status, _state(was), _state(now))
        if not (was and now and was.size == now.size and was.sha256 == now.sha256):
            yield texts.describe(change, was, now)
        elif was.executable != now.executable:
            yield change


def _state(file: BundleFile | None) -> FileState | None:
    return FileState(file.size, file.executable) if file else None


class _TextComparer:
    """Compares the content of files, within limits that hold for all of them together."""

    def __init__(self) -> None:
        self._bytes = Allowance(MAX_TEXT_BYTES)
        self._lines = Allowance(MAX_LINES)
        self._steps = Allowance(_MAX_STEPS)

    def describe(self, change: FileChange, *files: BundleFile | None) -> FileChange:
        sizes = [file.size for file in files if file]
        if max(sizes) > MAX_FILE_TEXT_BYTES or not self._bytes.take(sum(sizes)):
            return replace(change, content="too-large")
        old, new = map(_text, files)
        if old is None or new is None:
            return replace(change, content="binary")
        if not self._lines.take(sum(max(t.count("\n"), t.count("\r")) for t in (old, new))):
            return replace(change, content="too-large")
        ends = _line_ends(old), _line_ends(new)
        if all(ends) and ends[0] != ends[1]:
            change = replace(change, line_ends=ends)
        if change.status == "changed" and with_line_feeds(old) == with_line_feeds(new):
            return replace(change, content="line-ends", line_ends=ends)
        # A lone CR stays in its line: to a shell it ends neither a command nor a comment.
        hunks = find_hunks(old.replace("\r\n", "\n"), new.replace("\r\n", "\n"), self._steps)
        return replace(change, content="text", hunks=hunks)


def _text(file: BundleFile | None) -> str | None:
    try:
        text = file.read().decode() if file else ""
    except UnicodeDecodeError:
        return None
    return None if "\0" in text else text


def _line_ends(text: str) -> str:
    kinds = set(LINE_END.findall(text))
    return " and ".join(name for end, name in _LINE_END_NAMES.items() if end in kinds)
