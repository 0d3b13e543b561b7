"""The base of every shape that is read from a TOML file."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Table(BaseModel):
    """A table in a TOML file that people edit, where an unknown key is a typing mistake."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, defer_build=True
    )


def faults(error: ValidationError) -> str:
    """Each fault with its place, and without its value, which may be a secret."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: "
        + (
            "unknown setting"
            if fault["type"] == "extra_forbidden"
            else fault["msg"].removeprefix("Value error, ")
        )
        for fault in error.errors()
    )
