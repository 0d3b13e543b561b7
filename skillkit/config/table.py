"""TOML files that people edit: the base of their shapes, reading them and changing them."""

from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from skillkit.errors import ConfigError
from skillkit.files import locked, read_text, read_toml, write_atomically


class Table(BaseModel):
    """A table in a TOML file that people edit, where an unknown key is a typing mistake."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, defer_build=True
    )


T = TypeVar("T", bound=Table)


def faults(error: ValidationError) -> str:
    """Describe each fault with its place, and without its value, which may be a secret."""
    causes = []
    for fault in error.errors():
        cause = "unknown setting" if fault["type"] == "extra_forbidden" else fault["msg"]
        causes.append(f"{'.'.join(map(str, fault['loc']))}: {cause.removeprefix('Value error, ')}")
    return "; ".join(causes)


def read_table(path: Path, shape: type[T]) -> T:
    """Read a TOML file as `shape`. A missing file is an empty one."""
    hint = "Correct the file; docs/configuration.md lists the settings."
    try:
        return shape.model_validate(read_toml(path, hint=hint))
    except ValidationError as error:
        raise ConfigError(f"{path}: {faults(error)}", hint=hint) from error


@contextmanager
def editing_toml(path: Path) -> Iterator[MutableMapping[str, Any]]:
    """Change one of the user's own files: atomically, keeping comments, readable by them alone."""
    import tomlkit

    with locked(path.with_name(f".{path.name}.lock")):
        try:
            document = tomlkit.parse(read_text(path))
        except tomlkit.exceptions.ParseError as error:
            raise ConfigError(f"{path} is not valid TOML: {error}", hint="Correct it.") from error
        yield document
        target = path.resolve()  # A dotfiles manager may have made it a link.
        write_atomically(target, tomlkit.dumps(document).encode(), private=True)
