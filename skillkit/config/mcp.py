"""How an MCP server is named in `config.toml`."""

from typing import Self

from pydantic import Field, PositiveFloat, model_validator

from skillkit.config.table import Table


class McpServer(Table):
    """A program to start (`command`) or a server to call (`url`)."""

    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    cwd: str | None = None

    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    token_env: str | None = None
    """The environment variable that holds a bearer token."""

    timeout: PositiveFloat = 60
    enabled: bool = True

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        given, others = (
            ("command", ("headers", "token_env"))
            if self.command
            else ("url", ("args", "env", "cwd"))
        )
        if misplaced := [name for name in others if getattr(self, name)]:
            raise ValueError(f"{', '.join(misplaced)} cannot be used with {given}")
        return self
