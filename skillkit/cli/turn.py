"""What the commands that run an agent share: choosing the model and showing a turn."""

from contextlib import aclosing
from pathlib import Path

from skillkit.agent import Agent, events
from skillkit.cli import output
from skillkit.cli.json_events import JsonEvents
from skillkit.cli.transcript import Transcript
from skillkit.config import Settings
from skillkit.errors import ConfigError, SkillkitError
from skillkit.model import ResponsesModel
from skillkit.sandbox import changes, snapshot

HOW_TO_CHOOSE_A_MODEL = (
    "Set OPENAI_API_KEY to use OpenAI, or name any Responses API endpoint: "
    "--base-url http://localhost:11434/v1 --model NAME (or OPENAI_BASE_URL and SKILLKIT_MODEL)."
)


def configured_model(settings: Settings) -> ResponsesModel:
    if not settings.model_name:
        has_endpoint = "base_url" in settings.model_fields_set
        hint = "Name one with --model or SKILLKIT_MODEL." if has_endpoint else HOW_TO_CHOOSE_A_MODEL
        raise ConfigError("no model is configured", hint=hint)
    return ResponsesModel(settings.model_name, base_url=settings.base_url, api_key=settings.api_key)


async def take_turn(
    agent: Agent, prompt: str, *, workspace: Path, view: Transcript | JsonEvents
) -> None:
    before = snapshot(workspace)
    try:
        async with aclosing(agent.run(prompt)) as stream:
            async for event in stream:
                view.show(event)
                if isinstance(event, events.TurnEnded) and event.reason == "step_limit":
                    raise SkillkitError(
                        f"the model had not answered after {output.count(event.steps, 'step')}",
                        hint="Allow more with --max-steps.",
                    )
    finally:
        view.end(changes(before, snapshot(workspace)))
