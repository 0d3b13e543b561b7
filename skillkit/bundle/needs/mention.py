"""Define what the readers of single files report, before it is resolved into needs."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from skillkit.bundle.needs.model import Kind


@dataclass(frozen=True)
class Mention:
    """A mention is a package, a program or a Python module, as one line of a file spells it."""

    kind: Kind | Literal["module"]
    text: str
    line: int
    guess: bool = False


@dataclass(frozen=True)
class Source:
    """Text with LF line ends, which starts at `first_line` of its file."""

    text: str
    first_line: int = 1

    def line_at(self, offset: int) -> int:
        return self.first_line + bisect_right(self._line_starts, offset)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [match.end() for match in re.finditer("\n", self.text)]
