"""Describe the inputs to the model: their names and shapes, within a bounded length."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from skillkit.inputs.manifest import Column, Table
from skillkit.inputs.source import quoted

_FILES_BUDGET = 1500
_TABLES_BUDGET = 4000
_COLUMNS_BUDGET = 1000
_WARNINGS_BUDGET = 600
_ENTRIES_BUDGET = 300
_MAX_ENTRIES = 1000


def describe_files(files: Mapping[str, Path], folder: str) -> str:
    lines = [f"- {_name(name)} ({_summary(path)})" for name, path in files.items()]
    return f"The user's files, read-only in {folder}:\n" + _fit(lines, _FILES_BUDGET, "\n")


def describe_tables(tables: Sequence[Table], *, database: str, script: str) -> str:
    entries = ["\n".join(_table_lines(table)) for table in tables]
    return (
        f"Tables loaded into the SQLite database {database}, which you may change:\n"
        f"{_fit(entries, _TABLES_BUDGET, chr(10))}\n"
        f'Query it with: python3 {shlex.quote(script)} "SELECT ..." (prints CSV). '
        "Filter and aggregate in SQL; do not print whole tables. "
        "SELECT sql FROM sqlite_master shows every table and column."
    )


def _table_lines(table: Table) -> Iterator[str]:
    columns = _fit([_column(column) for column in table.columns], _COLUMNS_BUDGET, ", ")
    rows = "1 row" if table.rows == 1 else f"{table.rows} rows"
    yield f"- {table.name} ({rows}, from {_name(table.source)}): {columns}"
    if table.warnings:
        yield _fit([f"  Note: {warning}" for warning in table.warnings], _WARNINGS_BUDGET, "\n")


def _column(column: Column) -> str:
    is_plain = re.fullmatch(r"[^\W\d]\w{0,99}", column.name)
    name = column.name if is_plain else quoted(column.name, 100)
    return f"{name} {column.type}" + (f" ({column.note})" if column.note else "")


def _name(name: str) -> str:
    return name if re.fullmatch(r"[\w.-]+/?", name) else quoted(name, 255)


def _summary(path: Path) -> str:
    try:
        if not path.is_dir():
            return _size(path.stat().st_size)
        with os.scandir(path) as found:
            names = [
                entry.name + "/" * entry.is_dir(follow_symlinks=False)
                for entry in islice(found, _MAX_ENTRIES + 1)
            ]
    except OSError:
        return "unreadable"
    if len(names) > _MAX_ENTRIES:
        return f"folder of over {_MAX_ENTRIES} entries"
    names.sort(key=lambda name: (name.startswith("."), name))
    return f"folder: {_fit([_name(name) for name in names], _ENTRIES_BUDGET, ', ') or 'empty'}"


def _size(size: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"


def _fit(items: Sequence[str], budget: int, separator: str) -> str:
    """Join as many items as the budget of characters allows, and count the others."""
    for count, item in enumerate(items):
        budget -= len(item) + len(separator)
        if budget < 0:
            return separator.join([*items[:count], f"and {len(items) - count} more"])
    return separator.join(items)
