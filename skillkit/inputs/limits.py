"""Limit how much may be loaded, and define the error for an input that cannot be."""

from skillkit.errors import SkillkitError

MIB = 1 << 20

MAX_FILE_BYTES = 1024 * MIB
MAX_LINE_CHARACTERS = 16 * MIB
MAX_JSON_BYTES = 64 * MIB  # A JSON document is parsed whole.
MAX_SHEET_BYTES = 512 * MIB
MAX_WORKBOOK_PART_BYTES = 64 * MIB  # Shared strings and styles are held in memory.
MAX_COMPRESSION_RATIO = 100
MAX_TABLES = 200
MAX_COLUMNS = 2000  # SQLite's own limit.
MAX_CELLS = 200_000_000

USE_FILE = "Or pass it with --file, and the model reads it as it is."


class InputError(SkillkitError):
    """A file given to the model cannot be staged or loaded."""


def limit_error(place: str, limit: str) -> InputError:
    return InputError(f"{place} is past the limit of {limit}", hint=f"Split the file. {USE_FILE}")
