"""`skillkit run`."""

import asyncio
import signal
import sys
from pathlib import Path
from typing import Any

import click

from skillkit.cli import output
from skillkit.cli.agent.approve import terminal_ask
from skillkit.cli.agent.json_events import JsonEvents, print_event
from skillkit.cli.agent.options import AgentFlags, agent_options
from skillkit.cli.agent.session import open_session, preview_request
from skillkit.cli.agent.transcript import Transcript
from skillkit.cli.agent.turn import take_turn
from skillkit.errors import SkillkitError


@click.command()
@click.argument("prompt", required=False)
@agent_options
@click.option(
    "--image-file",
    "images",
    type=click.Path(path_type=Path),
    multiple=True,
    help="A picture to send with the prompt. Can be repeated.",
)
@click.option("--show-prompt", is_flag=True, help="Print the first request, and call no model.")
@click.option("--json", "as_json", is_flag=True, help="Print events as JSON Lines.")
def run(
    prompt: str | None, images: tuple[Path, ...], show_prompt: bool, as_json: bool, **given: Any
) -> None:
    """Give a task to an agent that has skills and a sandbox.

    A PROMPT of - is read from standard input. With --resume it may be left out.
    """
    flags = AgentFlags(**given)
    if prompt == "-":
        prompt = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    if not (prompt.strip() if prompt is not None else flags.resume or show_prompt):
        raise click.UsageError("PROMPT is empty. Say what the agent should do.")
    if show_prompt:
        from skillkit.cli.agent.show_prompt import print_prompt

        print_prompt(asyncio.run(preview_request(flags, prompt, images)), as_json)
        return

    # Being told to end is handled like Ctrl-C: the turn is cancelled and summed up.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        asyncio.run(_converse(flags, prompt, images, as_json=as_json))
    except (SkillkitError, KeyboardInterrupt) as error:
        if as_json:
            print_event("turn.failed", error={"message": str(error) or "interrupted"})
        raise


async def _converse(
    flags: AgentFlags, prompt: str | None, images: tuple[Path, ...], *, as_json: bool
) -> None:
    async with open_session(flags, ask=terminal_ask(), approval="never") as session:
        if prompt is None and not images and not session.begun:
            raise SkillkitError(
                "this thread ended before its first message", hint="Give the PROMPT again."
            )
        if as_json:
            print_event("thread.started", thread_id=session.agent.id)
            print_event("turn.started")
        view = JsonEvents() if as_json else Transcript()
        try:
            await take_turn(session.events(prompt, images), workspace=session.workspace, view=view)
        finally:
            if not as_json and session.begun:
                again = " ".join([session.agent.id, *session.flags.one_run_access()])
                output.note(f"To continue: skillkit run --resume {again}", dim=True)
