"""What the commands that run an agent share: choosing the model and showing a turn."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

from skillkit.agent import events
from skillkit.cli import output
from skillkit.cli.json_events import JsonEvents
from skillkit.cli.transcript import Transcript
from skillkit.config import OPENAI_URL, Settings
from skillkit.errors import ConfigError, SkillkitError
from skillkit.model import ResponsesModel
from skillkit.sandbox import changes, snapshot

HOW_TO_CHOOSE_A_MODEL = (
    "Set OPENAI_API_KEY to use OpenAI, or name any Responses API endpoint: "
    "--base-url http://localhost:11434/v1 --model NAME (or OPENAI_BASE_URL and SKILLKIT_MODEL)."
)


_LIMIT_FLAGS = {
    "step_limit": "--max-steps",
    "token_limit": "--max-tokens",
    "time_limit": "--max-time",
}


def configured_model(settings: Settings) -> ResponsesModel:
    endpoint = settings.endpoint()
    if not endpoint.model:
        has_endpoint = endpoint.base_url.rstrip("/") != OPENAI_URL
        hint = "Name one with --model or SKILLKIT_MODEL." if has_endpoint else HOW_TO_CHOOSE_A_MODEL
        raise ConfigError("no model is configured", hint=hint)
    return ResponsesModel.at(endpoint)


async def take_turn(
    stream: AsyncGenerator[events.Event, None], *, workspace: Path, view: Transcript | JsonEvents
) -> None:
    before = snapshot(workspace)
    try:
        async with aclosing(stream):
            async for event in stream:
                view.show(event)
                if isinstance(event, events.TurnEnded) and event.reason in _LIMIT_FLAGS:
                    limit = event.reason.replace("_", " ")
                    raise SkillkitError(
                        f"the turn reached its {limit} after {output.count(event.steps, 'step')}",
                        hint=f"Resume it, or allow more with {_LIMIT_FLAGS[event.reason]}.",
                    )
    finally:
        view.end(changes(before, snapshot(workspace)))
