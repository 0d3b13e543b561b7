"""The flags that choose a model, and the model that they choose."""

import click

from skillkit import http
from skillkit.cli import output
from skillkit.cli.options import combined
from skillkit.config import OPENAI_URL, Endpoint, Settings
from skillkit.config.endpoints import ROUTES
from skillkit.errors import ConfigError

HOW_TO_CHOOSE_A_MODEL = (
    "Set OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY, or name any endpoint: "
    "--base-url http://localhost:11434/v1 --model NAME (or OPENAI_BASE_URL and SKILLKIT_MODEL)."
)

api_option = click.option(
    "--api",
    type=click.Choice(list(ROUTES)),
    help="What the endpoint speaks: Responses, Chat Completions or Anthropic's Messages.",
)
endpoint_options = combined(
    click.option("--profile", help="A named endpoint, such as ollama or one from config.toml."),
    click.option("--model", help="The model's name at the endpoint."),
    click.option("--base-url", metavar="URL", help="The endpoint's address."),
    api_option,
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


def configured_endpoint(settings: Settings, *, quietly: bool = False) -> Endpoint:
    """One that has a model and a well-formed address."""
    endpoint = settings.endpoint()
    if not endpoint.model:
        raise ConfigError("no model is configured", hint=_how_to_name_a_model(endpoint))
    url = http.parse_url(endpoint.base_url)
    if endpoint.is_inferred and endpoint.api_key and not quietly:
        output.note(
            f"Using {endpoint.model} at {url.host}, as {endpoint.api_key_env} is set. "
            "--model or --profile chooses another.",
            dim=True,
        )
    return endpoint


def _how_to_name_a_model(endpoint: Endpoint) -> str:
    if endpoint.base_url.rstrip("/") == OPENAI_URL:
        return HOW_TO_CHOOSE_A_MODEL
    if endpoint.api_key_env in ("ANTHROPIC_API_KEY", "GEMINI_API_KEY") and not endpoint.api_key:
        return f"Set {endpoint.api_key_env}, or name a model with --model."
    return "Name one with --model or SKILLKIT_MODEL."
