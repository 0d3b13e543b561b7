"""Makes the client for an endpoint, whichever API it speaks."""

from skillkit import http
from skillkit.config import Endpoint
from skillkit.config.endpoints import OPENAI_URL, ROUTES
from skillkit.errors import ConfigError
from skillkit.model.client import HttpModel
from skillkit.model.responses import ResponsesModel

HOW_TO_CHOOSE_A_MODEL = (
    "Set OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY, or name any endpoint: "
    "--base-url http://localhost:11434/v1 --model NAME (or OPENAI_BASE_URL and SKILLKIT_MODEL)."
)


def open_model(endpoint: Endpoint) -> HttpModel:
    """Return the model at `endpoint`. Use it in `async with`, which closes its connections."""
    client, name = _client_for(endpoint.api), check_endpoint(endpoint)
    return client(name, base_url=endpoint.base_url, api_key=endpoint.api_key, endpoint=endpoint)


def check_endpoint(endpoint: Endpoint) -> str:
    """Return the model's name. Raise `ConfigError` if there is none, or the address is invalid."""
    if not endpoint.model:
        raise ConfigError("no model is configured", hint=_how_to_name_a_model(endpoint))
    http.parse_url(endpoint.base_url)
    return endpoint.model


def _client_for(api: str) -> type[HttpModel]:
    # Imported here, so that a run loads only the API that it speaks.
    match api:
        case "chat":
            from skillkit.model.chat import ChatModel

            return ChatModel
        case "messages":
            from skillkit.model.messages import MessagesModel

            return MessagesModel
        case "responses":
            return ResponsesModel
    raise ConfigError(f"there is no API {api!r}", hint=f"Choose from {', '.join(ROUTES)}.")


def _how_to_name_a_model(endpoint: Endpoint) -> str:
    if endpoint.base_url.rstrip("/") == OPENAI_URL:
        return HOW_TO_CHOOSE_A_MODEL
    if endpoint.api_key_env in ("ANTHROPIC_API_KEY", "GEMINI_API_KEY") and not endpoint.api_key:
        return f"Set {endpoint.api_key_env}, or name a model with --model."
    return "Name one with --model or SKILLKIT_MODEL."
