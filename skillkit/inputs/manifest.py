"""What has been staged. It is kept out of the container's reach, so it can be trusted later."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from skillkit.inputs.limits import InputError

SqlType = Literal["INTEGER", "REAL", "TEXT"]


class Column(BaseModel, defer_build=True):
    name: str
    type: SqlType
    note: str = ""
    """What the type does not say, such as a currency."""


class Table(BaseModel, defer_build=True):
    name: str
    source: str
    """The name of its file under /inputs."""
    columns: list[Column]
    rows: int
    warnings: list[str]


class Manifest(BaseModel, defer_build=True):
    format: Literal[1] = 1
    files: dict[str, Path] = {}
    """By their names under /inputs."""
    digests: dict[str, str] = {}
    """Of the files that were loaded, by the same names."""
    tables: list[Table] = []

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError as error:
            raise InputError(
                f"{path} is damaged, or was written by a newer skillkit",
                hint="Upgrade skillkit, or start again with the original files.",
            ) from error

    def write(self, path: Path) -> None:
        draft = path.with_suffix(".draft")
        draft.write_text(self.model_dump_json(), encoding="utf-8")
        draft.replace(path)
