"""The table of repairs, which the lenient reader makes in memory and `--fix` makes on disk."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import TypeAlias

import yaml

from skillkit.bundle.frontmatter import syntax, values
from skillkit.bundle.frontmatter.edits import Edit, Fault, apply_edits
from skillkit.bundle.frontmatter.header import Header, parse_header, with_value
from skillkit.bundle.frontmatter.quoting import line_at
from skillkit.errors import LimitError

ValueRepair: TypeAlias = Callable[[Header], Iterable[Edit]]

# These are made in turn, until YAML can read the text.
SYNTAX_REPAIRS = (syntax.indent_wrapped_lines, syntax.put_plain_spaces, syntax.quote_bare_values)
# Each of these is then kept only if it changes no other value than it means to.
VALUE_REPAIRS: tuple[ValueRepair, ...] = (
    values.lowercase_keys,
    values.make_description_text,
    values.quote_marked_description,
    values.quote_cut_values,
    values.straighten_quotes,
)

_MAX_EDITS = 200  # Checking each one copies the fields, of which a hostile file has thousands.
# YAML takes "description:Use when" for a key, and a no-break space for the start of one.
_RUN_ON_KEY = re.compile(r"\s|(?:name|description) ?[:\uff1a]", re.IGNORECASE)


class HeaderRepairer:
    """Repairs the text of a frontmatter, and keeps track of its faults and their lines."""

    def __init__(self, text: str, first_line: int, skip: Collection[str]) -> None:
        self.text = text
        self.lines: Sequence[int] = range(first_line, first_line + line_at(text, len(text)))
        """The number that each line of `text` has in the file as it was saved."""
        self.faults: list[tuple[int, Fault]] = []
        self._skip = skip

    def repair(self, value_repairs: Iterable[ValueRepair]) -> Header:
        """Return the repaired frontmatter, or raise `yaml.YAMLError` or `LimitError`."""
        header = self._repair_syntax()
        for repair in value_repairs:
            if edits := list(islice(self._wanted(repair(header)), _MAX_EDITS)):
                header = self._try(header, edits)
        return header

    def _repair_syntax(self) -> Header:
        for repair in SYNTAX_REPAIRS:
            with suppress(yaml.YAMLError):
                if _has_its_keys(header := parse_header(self.text)):
                    return header
            edits = self._wanted(repair(self.text))
            self.text, self.lines, faults = apply_edits(self.text, self.lines, edits)
            self.faults += faults
        return parse_header(self.text)

    def _try(self, header: Header, edits: Sequence[Edit]) -> Header:
        """Make the edits, unless an anchor, a tag or a rare layout has them mean more."""
        expected = header.fields
        for edit in edits:
            for keys, value in edit.changes.items():
                expected = with_value(expected, keys, value)
        text, lines, faults = apply_edits(self.text, self.lines, edits)
        with suppress(yaml.YAMLError, LimitError):
            if text != self.text and (edited := parse_header(text)).values == expected:
                self.text, self.lines = text, lines
                self.faults += faults
                return edited
        return header

    def _wanted(self, edits: Iterable[Edit]) -> Iterable[Edit]:
        return (edit for edit in edits if edit.fault.rule not in self._skip)


def _has_its_keys(header: Header) -> bool:
    """Return whether YAML has found the keys, and not taken some of them for text."""
    metadata = header.fields.get("metadata")
    is_text = isinstance(metadata, str) and metadata
    return bool(header.fields) and not is_text and not any(map(_RUN_ON_KEY.match, header.fields))
