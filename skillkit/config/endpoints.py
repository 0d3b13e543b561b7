"""Model endpoints, and the profiles that name them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, PositiveInt

from skillkit.config.table import Table
from skillkit.errors import ConfigError

OPENAI_URL = "https://api.openai.com/v1"
DEFAULT_OPENAI_MODEL = "gpt-5.5"
DEFAULT_RETRIES = 4

DeveloperRole = Literal["developer", "system", "user"]
Values = dict[str, Any]

BUILT_IN: Mapping[str, Values] = {
    "openai": {
        "base_url": OPENAI_URL,
        "api_key_env": "OPENAI_API_KEY",
        "context_window": 272_000,
        "server_compaction": True,
        "reasoning_summaries": True,
    },
    "azure": {
        "api_key_env": "AZURE_OPENAI_API_KEY",
        "api_key_header": "api-key",
        "reasoning_summaries": True,
    },
    # Ollama cuts a longer prompt in silence, and many of its templates skip developer messages.
    "ollama": {
        "base_url": "http://localhost:11434/v1",
        "context_window": 4096,
        "developer_role": "system",
        "basic_items": True,
    },
    "lmstudio": {"base_url": "http://localhost:1234/v1", "basic_items": True},
    "llamacpp": {"base_url": "http://localhost:8080/v1", "basic_items": True},
}
# What may hold a secret, and so stays with the server that it was set for.
_PRIVATE = ("api_key", "api_key_env", "headers", "env_headers", "query")


class Profile(Table):
    """An endpoint as the user writes it."""

    model: str | None = None
    base_url: str = OPENAI_URL
    api_key: str | None = None
    api_key_env: str | None = None
    api_key_header: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    env_headers: dict[str, str] = Field(default_factory=dict)
    query: dict[str, str] = Field(default_factory=dict)
    context_window: PositiveInt | None = None
    server_compaction: bool = False
    native_shell: bool = False
    reasoning_effort: str | None = None
    reasoning_summaries: bool = False
    developer_role: DeveloperRole = "developer"
    basic_items: bool = False
    retries: NonNegativeInt = DEFAULT_RETRIES


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """An endpoint with every choice made and every variable read."""

    model: str | None = None
    base_url: str = OPENAI_URL
    api_key: str | None = field(default=None, repr=False)
    api_key_env: str | None = "OPENAI_API_KEY"
    """Where the user should put a key, if this one is refused."""
    api_key_header: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    query: Mapping[str, str] = field(default_factory=dict, repr=False)
    context_window: int | None = None
    server_compaction: bool = False
    native_shell: bool = False
    reasoning_effort: str | None = None
    reasoning_summaries: bool = False
    developer_role: DeveloperRole = "developer"
    basic_items: bool = False
    retries: int = DEFAULT_RETRIES


def named_endpoint(name: str, profiles: Mapping[str, Profile], overrides: Values) -> Endpoint:
    """A built-in profile, then the user's of that name, then `overrides`."""
    if name not in BUILT_IN and name not in profiles:
        raise ConfigError(
            f"there is no profile {name!r}",
            hint=f"Choose from {', '.join(sorted({*BUILT_IN, *profiles}))}, or add one to "
            "config.toml.",
        )
    own = profiles[name].model_dump(exclude_unset=True) if name in profiles else {}
    base = BUILT_IN.get(name) or _known_server(own.get("base_url"))
    values = _overlay(_overlay(base, own), overrides)
    if "base_url" not in values and name == "azure" and os.getenv("AZURE_OPENAI_ENDPOINT"):
        resource = os.environ["AZURE_OPENAI_ENDPOINT"].strip().partition("/openai/")[0]
        values["base_url"] = f"{resource.rstrip('/')}/openai/v1"
    if "base_url" not in values:
        variable = ", or set AZURE_OPENAI_ENDPOINT" if name == "azure" else ""
        raise ConfigError(
            f"the profile {name!r} has no base_url",
            hint=f"Add one under [profiles.{name}] in config.toml{variable}.",
        )
    return _settled(Profile(**values))


def unnamed_endpoint(values: Values) -> Endpoint:
    known = _known_server(values.get("base_url", OPENAI_URL))
    return _settled(Profile(**{"api_key_env": "OPENAI_API_KEY"} | known | values))


def _known_server(url: str | None) -> Values:
    """The built-in profile at this address, so that its quirks are met without naming it."""
    # Not the others: all sorts of programs listen on their ports.
    known = {_origin(BUILT_IN[name]["base_url"]): BUILT_IN[name] for name in ("openai", "ollama")}
    return known.get(_origin(url or ""), {})


def _overlay(base: Values, changes: Values) -> Values:
    if len({_origin(each["base_url"]) for each in (base, changes) if "base_url" in each}) > 1:
        base = {key: value for key, value in base.items() if key not in _PRIVATE}
    return base | changes


def _origin(url: str) -> tuple[str, str]:
    try:
        parts = urlsplit(url)
    except ValueError:
        return "", url  # It matches no other, and is refused when a client is made for it.
    host, colon, port = parts.netloc.lower().partition(":")
    return parts.scheme, ("localhost" if host == "127.0.0.1" else host) + colon + port


def _settled(profile: Profile) -> Endpoint:
    if profile.native_shell and profile.basic_items:
        raise ConfigError(
            "this endpoint has no native shell tool",
            hint="Leave out --native-shell, or set basic_items = false in its profile.",
        )
    key = profile.api_key or _variable(profile.api_key_env)
    has_default = key and profile.base_url.rstrip("/") == OPENAI_URL
    from_environment = {
        header: value for header, name in profile.env_headers.items() if (value := _variable(name))
    }
    return Endpoint(
        **profile.model_dump(exclude={"model", "api_key", "headers", "env_headers"}),
        model=profile.model or (DEFAULT_OPENAI_MODEL if has_default else None),
        api_key=key,
        headers=profile.headers | from_environment,
    )


def _variable(name: str | None) -> str | None:
    return os.getenv(name or "", "").strip() or None
