"""Model endpoints, and the profiles that name them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, PositiveInt

from skillkit.config.table import Table
from skillkit.errors import ConfigError

OPENAI_URL = "https://api.openai.com/v1"
DEFAULT_OPENAI_MODEL = "gpt-5.5"
DEFAULT_RETRIES = 4

Api = Literal["responses", "chat", "messages"]
DeveloperRole = Literal["developer", "system", "user"]
Values = dict[str, Any]

ROUTES: Mapping[Api, str] = {
    "responses": "responses",
    "chat": "chat/completions",
    "messages": "messages",
}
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
    "anthropic": {
        "api": "messages",
        "base_url": "https://api.anthropic.com/v1",
        "api_key_env": "ANTHROPIC_API_KEY",
        "context_window": 200_000,
        "reasoning_summaries": True,
    },
    "gemini": {
        "api": "chat",
        "base_url": "https://generativelanguage.googleapis.com/v1beta/openai",
        "api_key_env": "GEMINI_API_KEY",
        "context_window": 1_000_000,
    },
    "openrouter": {
        "api": "chat",
        "base_url": "https://openrouter.ai/api/v1",
        "api_key_env": "OPENROUTER_API_KEY",
    },
    "vllm": {
        "api": "chat",
        "base_url": "http://localhost:8000/v1",
        "api_key_env": "VLLM_API_KEY",
        "basic_items": True,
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
# The vendors whose key alone is enough to choose them, in order, each with its default model.
DEFAULT_MODELS = {"anthropic": "claude-sonnet-5-6", "gemini": "gemini-flash-latest"}
# The variable that gives a vendor's own client another address, and the path to add to it.
_ADDRESS_VARIABLES = {
    "anthropic": ("ANTHROPIC_BASE_URL", "/v1"),
    "gemini": ("GOOGLE_GEMINI_BASE_URL", "/v1beta/openai"),
}
# These settings may hold a secret, so they stay with the server that they were set for.
_PRIVATE = ("api_key", "api_key_env", "headers", "env_headers", "query")


class Profile(Table):
    """An endpoint as the user writes it."""

    model: str | None = None
    api: Api | None = None
    base_url: str = OPENAI_URL
    api_key: str | None = None
    api_key_env: str | None = None
    api_key_header: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    env_headers: dict[str, str] = Field(default_factory=dict)
    query: dict[str, str] = Field(default_factory=dict)
    context_window: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None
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
    api: Api = "responses"
    base_url: str = OPENAI_URL
    api_key: str | None = field(default=None, repr=False)
    api_key_env: str | None = "OPENAI_API_KEY"
    """This names the variable in which the user should put a key, if this one is refused."""
    api_key_header: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    query: Mapping[str, str] = field(default_factory=dict, repr=False)
    context_window: int | None = None
    max_output_tokens: int | None = None
    server_compaction: bool = False
    native_shell: bool = False
    reasoning_effort: str | None = None
    reasoning_summaries: bool = False
    developer_role: DeveloperRole = "developer"
    basic_items: bool = False
    retries: int = DEFAULT_RETRIES
    is_inferred: bool = False
    """This says whether the endpoint was chosen by the key that the user has, and not by name."""


def named_endpoint(name: str, profiles: Mapping[str, Profile], overrides: Values) -> Endpoint:
    """Merge the built-in profile of this name, the user's and `overrides`; later ones win."""
    if name not in BUILT_IN and name not in profiles:
        raise ConfigError(
            f"there is no profile {name!r}",
            hint=f"Choose from {', '.join(sorted({*BUILT_IN, *profiles}))}, or add one to "
            "config.toml.",
        )
    own = profiles[name].model_dump(exclude_unset=True) if name in profiles else {}
    base = _built_in(name) if name in BUILT_IN else _known_server(own.get("base_url"))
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
    return _resolve(Profile(**values))


def unnamed_endpoint(values: Values, profiles: Mapping[str, Profile]) -> Endpoint:
    """Return the endpoint that the settings describe, or else a vendor's whose key the user has."""
    if vendor := _inferred_vendor(values):
        others = {key: value for key, value in values.items() if key not in _PRIVATE}
        return replace(named_endpoint(vendor, profiles, others), is_inferred=True)
    known = _known_server(values.get("base_url", OPENAI_URL))
    own_variable = known.get("api_key_env")
    anthropic = _origin(_built_in("anthropic")["base_url"])
    if _origin(values.get("base_url", "")) == anthropic and _api(known | values) == "messages":
        own_variable = "ANTHROPIC_API_KEY"
    values = {"api_key_env": own_variable or "OPENAI_API_KEY"} | known | values
    # OPENAI_API_KEY serves any address, but gives way to the variable that is meant for this one.
    if _variable(own_variable) and values.get("api_key") == _variable("OPENAI_API_KEY"):
        values["api_key"] = _variable(values["api_key_env"]) or values.get("api_key")
    return _resolve(Profile(**values))


def _inferred_vendor(values: Values) -> str | None:
    if "base_url" in values or "api_key_env" in values:
        return None
    if values.get("api") == "messages":
        return "anthropic"
    family = (values.get("model") or "").partition("-")[0]
    for name, model in DEFAULT_MODELS.items():
        if model.startswith(f"{family}-"):
            return name
    with_key = [name for name in DEFAULT_MODELS if _variable(BUILT_IN[name]["api_key_env"])]
    is_for_openai = values.get("api_key") or values.get("api") == "responses" or family == "gpt"
    return None if is_for_openai else next(iter(with_key), None)


def _built_in(name: str) -> Values:
    variable, path = _ADDRESS_VARIABLES.get(name, (None, ""))
    if not (address := _variable(variable)):
        return BUILT_IN[name]
    # The variable may hold the path already, or its first part.
    first = f"/{path.split('/')[1]}"
    root = address.rstrip("/").removesuffix(path).removesuffix(first)
    return BUILT_IN[name] | {"base_url": root + path}


def _known_server(url: str | None) -> Values:
    """Return the built-in profile at this address, whose quirks apply even if it is not named."""
    # Of the local servers only Ollama is recognised, as many programs use the others' ports.
    names = ("openai", "ollama", *DEFAULT_MODELS)
    known = {_origin(BUILT_IN[name]["base_url"]): BUILT_IN[name] for name in names}
    return known.get(_origin(url or ""), {})


def _api(values: Values) -> Api:
    """Return the API that is named, or else the one whose route the address ends in."""
    path = values.get("base_url", "").partition("?")[0].rstrip("/")
    by_route = (api for api, route in ROUTES.items() if path.endswith(f"/{route}"))
    return values.get("api") or next(by_route, "responses")


def _default_model(base_url: str) -> str | None:
    if base_url.rstrip("/") == OPENAI_URL:
        return DEFAULT_OPENAI_MODEL
    vendors = {_origin(_built_in(name)["base_url"]): name for name in DEFAULT_MODELS}
    return DEFAULT_MODELS.get(vendors.get(_origin(base_url), ""))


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


def _resolve(profile: Profile) -> Endpoint:
    api = _api({"api": profile.api, "base_url": profile.base_url})
    if profile.native_shell and api != "responses":
        raise ConfigError(
            "only the Responses API has a native shell tool", hint="Leave out --native-shell."
        )
    if profile.native_shell and profile.basic_items:
        raise ConfigError(
            "this endpoint has no native shell tool",
            hint="Leave out --native-shell, or set basic_items = false in its profile.",
        )
    key = profile.api_key or _variable(profile.api_key_env)
    from_environment = {
        header: value for header, name in profile.env_headers.items() if (value := _variable(name))
    }
    return Endpoint(
        **profile.model_dump(
            exclude={"model", "api", "api_key", "headers", "env_headers", "server_compaction"}
        ),
        model=profile.model or (_default_model(profile.base_url) if key else None),
        api=api,
        server_compaction=profile.server_compaction and api == "responses",
        api_key=key,
        headers=profile.headers | from_environment,
    )


def _variable(name: str | None) -> str | None:
    return os.getenv(name or "", "").strip() or None
