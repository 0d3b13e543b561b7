"""Defines the flags that choose a model."""

import click

from skillkit import http
from skillkit.cli import output
from skillkit.cli.help import section
from skillkit.cli.options import combined, number
from skillkit.config import Endpoint
from skillkit.config.endpoints import ROUTES

api_option = click.option(
    "--api",
    type=click.Choice(list(ROUTES)),
    help="What the endpoint speaks: Responses, Chat Completions or Anthropic's Messages.",
)
endpoint_options = combined(
    click.option(
        "--profile", metavar="NAME", help="An endpoint, such as ollama or one in config.toml."
    ),
    click.option("--model", metavar="NAME", help="The model's name at the endpoint."),
    section(
        "Model",
        click.option("--base-url", metavar="URL", help="The endpoint's address."),
        api_option,
    ),
)
model_options = combined(
    endpoint_options,
    section(
        "Model",
        click.option("--reasoning-effort", metavar="LEVEL", help="Such as low, medium or high."),
        number("--context-window TOKENS", "How much the model can take."),
    ),
)


def announce_endpoint(endpoint: Endpoint) -> None:
    """Say which model is used, if only a key in the environment has chosen it."""
    if endpoint.is_inferred and endpoint.api_key:
        output.note(
            f"Using {endpoint.model} at {http.parse_url(endpoint.base_url).host}, as "
            f"{endpoint.api_key_env} is set. --model or --profile chooses another.",
            dim=True,
        )
