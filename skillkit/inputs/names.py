"""Choose valid, distinct names for files, tables and columns."""

import re
import unicodedata
from collections.abc import Iterable

_MAX_NAME = 64


class UniqueNames:
    """Hands out names that differ even where case is ignored, as in SQL and on macOS."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._last_number = {name.casefold(): 1 for name in taken}

    def claim(self, stem: str, suffix: str = "") -> str:
        name = stem + suffix
        wanted = name.casefold()
        while name.casefold() in self._last_number:
            self._last_number[wanted] += 1
            name = f"{stem}_{self._last_number[wanted]}{suffix}"
        self._last_number[name.casefold()] = 1
        return name


def table_name(label: str) -> str:
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFC", label)).strip("_").lower() or "data"
    reserved = name[0].isdigit() or name.startswith("sqlite")
    return ("t_" + name if reserved else name)[:_MAX_NAME]


def column_name(heading: str) -> str:
    """Return the heading as its author knows it, on one line and with nothing invisible in it."""
    line = " ".join(unicodedata.normalize("NFC", heading).split())
    visible = "".join(filter(str.isprintable, line))
    # Before version 4, sqlite-utils quotes names with square brackets.
    return visible.replace("[", "(").replace("]", ")")
