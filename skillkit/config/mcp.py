"""How an MCP server is named in `config.toml`."""

import re
from typing import Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from skillkit.config.table import Table

_LOOPBACK_URI = r"http://(127\.0\.0\.1|localhost|\[::1\]):([0-9]{1,5})(/[\w./~-]*)?"


class McpOAuth(Table):
    """Settings that override what a server's OAuth metadata and dynamic registration give."""

    client_id: str | None = None
    client_secret_env: str | None = None
    """The environment variable that holds the client's secret."""
    issuer: str | None = None
    scopes: list[str] | None = None
    redirect_uri: str | None = None

    @field_validator("redirect_uri")
    @classmethod
    def _loopback(cls, uri: str | None) -> str | None:
        match = re.fullmatch(_LOOPBACK_URI, uri or "", re.ASCII)
        if uri is not None and not (match and int(match[2]) <= 65535):
            raise ValueError("give a loopback address like http://127.0.0.1:8976/callback")
        return uri

    @model_validator(mode="after")
    def _secret_has_client(self) -> Self:
        if self.client_secret_env and not self.client_id:
            raise ValueError("client_secret_env needs client_id")
        return self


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
    oauth: McpOAuth | None = None

    timeout: PositiveFloat = 60
    enabled: bool = True

    @property
    def allows_oauth(self) -> bool:
        """Return whether this is an HTTP server whose settings set no Authorization header."""
        has_header = "authorization" in map(str.lower, self.headers)
        has_password = re.match(r"[^/]*//[^/?#]*@", self.url or "")
        return bool(self.url) and not (self.token_env or has_header or has_password)

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        given, others = (
            ("command", ("headers", "token_env", "oauth"))
            if self.command
            else ("url", ("args", "env", "cwd"))
        )
        if misplaced := [name for name in others if getattr(self, name)]:
            raise ValueError(f"{', '.join(misplaced)} cannot be used with {given}")
        if self.oauth and not self.allows_oauth:
            raise ValueError(
                "oauth cannot be used with token_env, an Authorization header or a user in url"
            )
        return self
