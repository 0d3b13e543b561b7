"""The flags that choose a model, and the model that they choose."""

import click

from skillkit import http
from skillkit.cli.options import combined
from skillkit.config import OPENAI_URL, Endpoint, Settings
from skillkit.errors import ConfigError
from skillkit.model import ResponsesModel

HOW_TO_CHOOSE_A_MODEL = (
    "Set OPENAI_API_KEY to use OpenAI, or name any Responses API endpoint: "
    "--base-url http://localhost:11434/v1 --model NAME (or OPENAI_BASE_URL and SKILLKIT_MODEL)."
)

endpoint_options = combined(
    click.option("--profile", help="A named endpoint, such as ollama or one from config.toml."),
    click.option("--model", help="The model's name at the endpoint."),
    click.option("--base-url", metavar="URL", help="A Responses API endpoint."),
)
model_options = combined(
    endpoint_options,
    click.option("--reasoning-effort", metavar="LEVEL", help="Such as low, medium or high."),
    click.option(
        "--context-window",
        type=click.IntRange(min=1),
        metavar="TOKENS",
        help="How much the model can take.",
    ),
)


def configured_model(settings: Settings) -> ResponsesModel:
    return ResponsesModel.at(configured_endpoint(settings))


def configured_endpoint(settings: Settings) -> Endpoint:
    """One that has a model and a well-formed address."""
    endpoint = settings.endpoint()
    if not endpoint.model:
        has_endpoint = endpoint.base_url.rstrip("/") != OPENAI_URL
        hint = "Name one with --model or SKILLKIT_MODEL." if has_endpoint else HOW_TO_CHOOSE_A_MODEL
        raise ConfigError("no model is configured", hint=hint)
    http.parse_url(endpoint.base_url)
    return endpoint
