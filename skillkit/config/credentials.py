"""`credentials.toml`, which holds the tokens of registries and of MCP servers."""

from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from typing import Any

from pydantic import Field, field_validator

from skillkit.config.paths import credentials_file
from skillkit.config.table import Table, editing_toml, read_table
from skillkit.errors import ConfigError

CREDENTIALS_FORMAT = 2


class Credentials(Table):
    format: int = CREDENTIALS_FORMAT
    tokens: dict[str, str] = Field(default_factory=dict)
    """This holds each registry's token, by its URL."""
    mcp_tokens: dict[str, dict[str, str]] = Field(default_factory=dict)
    """This holds the MCP SDK's record of each OAuth sign-in, by the server's name and then URL."""

    @field_validator("format")
    @classmethod
    def _refuse_newer(cls, found: int) -> int:
        if found > CREDENTIALS_FORMAT:
            raise ConfigError(
                f"{credentials_file()} has format {found}, and this skillkit reads format "
                f"{CREDENTIALS_FORMAT}",
                hint="Upgrade skillkit, or set SKILLKIT_HOME to another folder.",
            )
        return found


def read_credentials() -> Credentials:
    return read_table(credentials_file(), Credentials)


@contextmanager
def editing_credentials() -> Iterator[MutableMapping[str, Any]]:
    """Change the file under its lock. A newer release's file is refused and left as it is."""
    with editing_toml(credentials_file()) as document:
        read_credentials()
        yield document
        # Only MCP tokens need format 2, so without them an older release can share the file.
        if not document.get("mcp_tokens"):
            document.pop("mcp_tokens", None)
        document["format"] = CREDENTIALS_FORMAT if "mcp_tokens" in document else 1
