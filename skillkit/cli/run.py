"""`skillkit run`."""

import asyncio
import signal
import sys
from typing import Any

import click

from skillkit.agent import open_agent
from skillkit.agent.loop import DEFAULT_MAX_STEPS
from skillkit.cli import output
from skillkit.cli.container_options import ContainerFlags, container_options
from skillkit.cli.json_events import JsonEvents, print_event
from skillkit.cli.options import offline_option, registry_option
from skillkit.cli.transcript import Transcript
from skillkit.cli.turn import configured_model, take_turn
from skillkit.config import load_settings
from skillkit.errors import SkillkitError
from skillkit.loader import load
from skillkit.sandbox import check_workspace


@click.command()
@click.argument("prompt")
@click.option(
    "--skill", "refs", multiple=True, metavar="REF", help="A skill's ID, name, folder or zip."
)
@click.option("--model", help="The model's name at the endpoint.")
@click.option("--base-url", metavar="URL", help="A Responses API endpoint.")
@container_options
@click.option(
    "--max-steps",
    type=click.IntRange(min=1),
    default=DEFAULT_MAX_STEPS,
    show_default=True,
    help="Stop after this many requests to the model.",
)
@registry_option
@offline_option
@click.option("--json", "as_json", is_flag=True, help="Print events as JSON Lines.")
def run(
    prompt: str,
    refs: tuple[str, ...],
    model: str | None,
    base_url: str | None,
    max_steps: int,
    registry: str | None,
    offline: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Give a task to an agent that has skills and a sandbox.

    A PROMPT of - is read from standard input.
    """
    if prompt == "-":
        prompt = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    if not prompt.strip():
        raise click.UsageError("PROMPT is empty. Say what the agent should do.")

    async def converse() -> None:
        wanted = ContainerFlags(**flags)
        settings = load_settings(model=model, base_url=base_url, registry=registry)
        folder = check_workspace(wanted.workspace)
        endpoint = configured_model(settings)
        skills = load(*refs, registry=registry, offline=offline)
        container = wanted.settle(skills, settings, offline=offline)
        opening = open_agent(
            endpoint, skills=skills, workspace=folder, container=container, max_steps=max_steps
        )
        async with endpoint, opening as agent:
            for warning in (*skills.warnings, *agent.warnings):
                output.warn(warning)
            if as_json:
                print_event("thread.started", thread_id=agent.id)
                print_event("turn.started")
            view = JsonEvents() if as_json else Transcript()
            await take_turn(agent, prompt, workspace=folder, view=view)

    # Being told to end is handled like Ctrl-C: the turn is cancelled and summed up.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        asyncio.run(converse())
    except (SkillkitError, KeyboardInterrupt) as error:
        if as_json:
            print_event("turn.failed", error={"message": str(error) or "interrupted"})
        raise
