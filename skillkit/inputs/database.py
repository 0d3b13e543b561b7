"""Load data files into SQLite."""

import pickle
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import IO

from sqlite_utils import Database

from skillkit.files import draft_of
from skillkit.inputs import limits
from skillkit.inputs.columns import Converter, Profile
from skillkit.inputs.delimited import read_delimited
from skillkit.inputs.limits import USE_FILE, InputError, limit_error
from skillkit.inputs.manifest import Column, Table
from skillkit.inputs.names import UniqueNames, column_name, table_name
from skillkit.inputs.progress import Progress
from skillkit.inputs.records import read_json, read_json_lines
from skillkit.inputs.source import Cell, Row, Source, quoted

_BATCH_CELLS = 5000
_PYTHON_TYPES = {"INTEGER": int, "REAL": float, "TEXT": str}

Batch = list[Sequence[Cell]]
"""A batch holds the cells of some rows, column by column."""


@contextmanager
def extend_database(path: Path, *, drafts: Path) -> Iterator[Database]:
    """Yield a copy of the database in `drafts`, which replaces it only if the block succeeds."""
    companions = [path.with_name(path.name + end) for end in ("-journal", "-wal", "-shm")]
    for file in (path, *companions):
        # A container has had this folder, and SQLite would follow its links on the host.
        if file.is_symlink() or (file.exists() and not file.is_file()):
            raise InputError(f"{file} is not a plain file", hint="Remove it and try again.")
    try:
        with draft_of(path, drafts=drafts) as draft, closing(sqlite3.connect(draft)) as connection:
            connection.executescript(
                "PRAGMA trusted_schema = OFF; PRAGMA synchronous = OFF; "
                "PRAGMA journal_mode = MEMORY"
            )
            if path.exists():
                with closing(sqlite3.connect(path)) as earlier:
                    earlier.backup(connection)
            yield Database(connection)
            connection.commit()
            for file in companions:
                file.unlink(missing_ok=True)
    except sqlite3.Error as error:
        raise InputError(
            f"cannot write the database {path}: {quoted(error, 120)}",
            hint="Check that the disk has room. If the database is damaged, remove it.",
        ) from error


def load_file(database: Database, path: Path, staged_as: str, progress: Progress) -> list[Table]:
    names = UniqueNames(name for (name,) in database.execute("SELECT name FROM sqlite_master"))
    tables: list[Table] = []
    try:
        for source in _read(path):
            if len(tables) == limits.MAX_TABLES:
                raise limit_error(str(path), f"{limits.MAX_TABLES} tables")
            name = names.claim(table_name(source.label))
            progress.subject = f"{staged_as} (table {name})" if tables else staged_as
            tables.append(_load(database, source, name, staged_as, progress))
    except UnicodeEncodeError as error:
        raise InputError(
            f"{path} has half of a Unicode character: {quoted(error.object[error.start :])}",
            hint=f"Remove that escape. {USE_FILE}",
        ) from error
    if not tables:
        raise _no_table(str(path))
    return tables


def _read(path: Path) -> Iterator[Source]:
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".tab" | ".txt":
            return read_delimited(path)
        case ".json":
            return read_json(path)
        case ".jsonl" | ".ndjson":
            return read_json_lines(path)
        case ".xlsx" | ".xlsm":
            from skillkit.inputs.workbook import read_workbook  # openpyxl is slow to import.

            return read_workbook(path)
    raise InputError(
        f"cannot load {path}: its name does not end in .csv, .tsv, .json, .jsonl or .xlsx",
        hint=f"Save it in one of those formats. {USE_FILE}",
    )


def _load(
    database: Database, source: Source, name: str, staged_as: str, progress: Progress
) -> Table:
    # The last row can change a column's type, so the rows wait on disk until all are seen.
    with tempfile.TemporaryFile() as spool:
        profiles, count = _survey(source, spool, progress)
        columns, converters = _plan(source, profiles)
        if not columns:
            raise _no_table(source.place)
        table = database.create_table(
            name, {column.name: _PYTHON_TYPES[column.type] for column in columns}
        )
        # `insert_all` builds a dictionary for each row and a statement for each batch.
        insert = f'INSERT INTO "{table.name}" VALUES ({", ".join("?" * len(columns))})'
        with database.conn:
            for batch in _replay(spool, progress):
                # Columns that first appear in later rows are empty in these.
                batch += [[None] * len(batch[0])] * (len(profiles) - len(batch))
                values = [converter.convert(batch[at]) for at, converter in converters]
                database.conn.executemany(insert, zip(*values, strict=True))
    return Table(name=name, source=staged_as, columns=columns, rows=count, warnings=source.warnings)


def _survey(source: Source, spool: IO[bytes], progress: Progress) -> tuple[list[Profile], int]:
    profiles: list[Profile] = []
    count = 0
    for rows in _chunks(source):
        count += len(rows)
        _widen(profiles, max(len(row.cells) for row in rows), source)
        if count * len(profiles) > limits.MAX_CELLS:
            raise limit_error(source.place, f"{limits.MAX_CELLS:,} cells")
        # Rows without a cell, such as JSON's {}, still count.
        batch: Batch = list(zip_longest(*[row.cells for row in rows])) or [[None] * len(rows)]
        for profile, cells in zip(profiles, batch, strict=False):
            profile.observe(cells)
        pickle.dump(batch, spool)
        progress.reading(rows[-1].number, source.expected_rows)
    _widen(profiles, len(source.headings), source)
    return profiles, count


def _widen(profiles: list[Profile], width: int, source: Source) -> None:
    if width > limits.MAX_COLUMNS:
        raise limit_error(source.place, f"{limits.MAX_COLUMNS:,} columns")
    profiles.extend(Profile() for _ in range(width - len(profiles)))


def _chunks(source: Source) -> Iterator[list[Row]]:
    rows = []
    size = 0
    for row in source.rows:
        rows.append(row)
        size += len(row.cells) + 1
        if size >= _BATCH_CELLS:
            yield rows
            rows, size = [], 0
    if rows:
        yield rows


def _replay(spool: IO[bytes], progress: Progress) -> Iterator[Batch]:
    end = spool.tell()
    spool.seek(0)
    while spool.tell() < end:
        progress.writing(spool.tell() / end)
        yield pickle.load(spool)  # Only this process has had the file.


def _plan(
    source: Source, profiles: Sequence[Profile]
) -> tuple[list[Column], list[tuple[int, Converter]]]:
    """Return the table's columns, and each one's position in a row with its converter."""
    marks = {profile.mark for profile in profiles} - {None}
    shown_mark = marks.pop() if len(marks) == 1 else None
    names = UniqueNames()
    columns: list[Column] = []
    converters = []
    for at, (profile, text) in enumerate(zip_longest(profiles, source.headings)):
        heading = column_name(text or "")
        if profile.empty and not heading:
            continue
        name = names.claim(heading or f"column_{len(columns) + 1}")
        if heading and name != heading:
            source.warnings.append(f"another column {quoted(heading)} is named {quoted(name)}")
        converter = profile.decide(shown_mark=shown_mark, usual_mark=source.usual_mark)
        if converter.warning:
            source.warnings.append(f"column {quoted(name)}: {converter.warning}")
        columns.append(Column(name=name, type=converter.type, note=converter.note))
        converters.append((at, converter))
    return columns, converters


def _no_table(place: str) -> InputError:
    return InputError(f"{place} has no rows or columns", hint="Check that it is the right file.")
