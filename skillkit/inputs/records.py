"""Read JSON and JSON Lines."""

import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from skillkit.inputs.grid import find_table
from skillkit.inputs.limits import MAX_JSON_BYTES, MIB, USE_FILE, InputError
from skillkit.inputs.source import Cell, Row, Source, Verbatim, quoted, read_lines, read_text

_SQLITE_INTEGERS = range(-(2**63), 2**63)


def read_json_lines(path: Path) -> Iterator[Source]:
    lines = enumerate(read_lines(path), 1)
    records = ((number, _parse(line, path, number)) for number, line in lines if line.strip())
    yield _from_records(records, Source.of_lines(path))


def read_json(path: Path) -> Iterator[Source]:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise InputError(
            f"{path} is past the limit of {MAX_JSON_BYTES // MIB} MiB for a JSON document",
            hint=f"Save it as JSON Lines (.jsonl), which is read a row at a time. {USE_FILE}",
        )
    text = read_text(path)
    if _has_a_record_per_line(text):
        yield from read_json_lines(path)
        return
    document = _parse(text, path)
    if isinstance(document, dict):
        yield from _from_object(document, path)
    else:
        items = document if isinstance(document, list) else [document]
        yield _from_list(items, Source(label=path.stem, place=str(path)))


def _has_a_record_per_line(text: str) -> bool:
    first, _, rest = text.lstrip().partition("\n")
    return first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip()[:1] == "{"


def _parse(text: str, path: Path, line: int = 1) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}:{line + error.lineno - 1}:{error.colno}: not valid JSON: {error.msg}",
            hint=f"Correct it there. {USE_FILE}",
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(
            f"{path}:{line}: the JSON is nested too deeply, or has a number too long to read",
            hint=f"Simplify it. {USE_FILE}",
        ) from error


def _from_object(document: dict[str, Any], path: Path) -> Iterator[Source]:
    """Yield a table for each list of records in an object, and a one-row table of the rest."""
    if len(document) > 1 and all(isinstance(value, dict) for value in document.values()):
        keyed = [{"_key": key} | value for key, value in document.items()]
        if all(record.keys() == keyed[0].keys() for record in keyed):
            yield _from_list(keyed, Source(label=path.stem, place=str(path)))
            return
    lists = {
        key: value
        for key, value in document.items()
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value)
    }
    for key, items in lists.items():
        label = path.stem if len(lists) == 1 else f"{path.stem}_{key}"
        yield _from_list(items, Source(label=label, place=f"{path}, key {quoted(key)}"))
    if rest := {key: value for key, value in document.items() if key not in lists}:
        label = f"{path.stem}_meta" if lists else path.stem
        yield _from_list([rest], Source(label=label, place=str(path)))


def _from_list(items: list[Any], source: Source) -> Source:
    source.expected_rows = len(items)
    if not all(isinstance(item, list) for item in items):
        return _from_records(enumerate(items, 1), source)
    grid = (Row(number, [_cell(value) for value in item]) for number, item in enumerate(items, 1))
    source.rows = find_table(grid, source)
    return source


def _from_records(records: Iterable[tuple[int, Any]], source: Source) -> Source:
    def rows() -> Iterator[Row]:
        seen: set[str] = set()
        for number, item in records:
            if item is None:
                continue
            record = item if isinstance(item, dict) else {"value": item}
            if not seen.issuperset(record):
                source.headings.extend(key for key in record if key not in seen)
                seen.update(record)
            yield Row(number, [_cell(record.get(key)) for key in source.headings])

    source.rows = rows()
    return source


def _cell(value: Any) -> Cell:
    match value:
        case str():
            return Verbatim(value)
        case dict() | list():
            return Verbatim(json.dumps(value, ensure_ascii=False))
        case int():
            return value if value in _SQLITE_INTEGERS else Verbatim(str(value))
        case float() if not math.isnan(value):
            return value
    return None
