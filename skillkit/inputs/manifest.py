"""Record what has been staged. The container cannot reach the record, so it can be trusted."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

SqlType = Literal["INTEGER", "REAL", "TEXT"]


class Column(BaseModel, defer_build=True):
    name: str
    type: SqlType
    note: str = ""
    """This adds what the type does not say, such as a currency."""


class Table(BaseModel, defer_build=True):
    name: str
    source: str
    """This is the name of the table's file under /inputs."""
    columns: list[Column]
    rows: int
    warnings: list[str]


class Manifest(BaseModel, defer_build=True):
    format: Literal[1] = 1
    files: dict[str, Path] = {}
    """This maps each name under /inputs to its path on the host."""
    digests: dict[str, str] = {}
    """This maps the name of each file that was loaded to its SHA-256 digest."""
    tables: list[Table] = []
