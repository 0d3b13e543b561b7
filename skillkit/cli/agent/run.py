"""Defines the `skillkit run` command."""

import asyncio
import sys
from pathlib import Path
from typing import Any

import click

from skillkit.agent.session import SessionPlan, open_session
from skillkit.cli import output
from skillkit.cli.agent.approve import terminal_ask
from skillkit.cli.agent.json_events import JsonEventView, print_event
from skillkit.cli.agent.options import agent_options, plan_from
from skillkit.cli.agent.turn import TranscriptView, take_turn
from skillkit.cli.help import SectionedCommand, section
from skillkit.cli.model_options import announce_endpoint
from skillkit.cli.options import repeated, run_interruptibly
from skillkit.errors import SkillkitError


@click.command(cls=SectionedCommand)
@click.argument("prompt", required=False)
@agent_options
@section(
    "Files",
    repeated(
        "--image-file", "images", "A picture to send with the prompt.", click.Path(path_type=Path)
    ),
)
@section(
    "Debugging",
    click.option("--show-prompt", is_flag=True, help="Print the first request, and call no model."),
)
@click.option("--json", "as_json", is_flag=True, help="Print events as JSON Lines.")
def run(
    prompt: str | None, images: tuple[Path, ...], show_prompt: bool, as_json: bool, **flags: Any
) -> None:
    """Give a task to an agent that has skills and a sandbox.

    A PROMPT of - is read from standard input. With --resume it may be left out.

    \b
      skillkit run --skill ./sales-report "Which products' sales fell?"
    """
    if prompt == "-":
        prompt = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    if not (prompt.strip() if prompt is not None else flags["resume"] or show_prompt):
        raise click.UsageError("PROMPT is empty. Say what the agent should do.")
    if show_prompt:
        from skillkit.cli.agent.show_prompt import first_request, print_prompt

        plan = plan_from(flags, needs_model=False)
        print_prompt(asyncio.run(first_request(plan, prompt, images)), as_json)
        return

    try:
        run_interruptibly(lambda: _run_turn(plan_from(flags), prompt, images, as_json=as_json))
    except (SkillkitError, KeyboardInterrupt) as error:
        if as_json:
            print_event("turn.failed", error={"message": str(error) or "interrupted"})
        raise


async def _run_turn(
    plan: SessionPlan, prompt: str | None, images: tuple[Path, ...], *, as_json: bool
) -> None:
    announce_endpoint(plan.endpoint)
    async with open_session(plan, ask=terminal_ask()) as session:
        output.warn_all(session.warnings)
        if plan.thread_id and not as_json and plan.workspace != Path.cwd():
            output.note(f"Resuming in {plan.workspace}")  # `last` may be another project's thread.
        if prompt is None and not images and not session.thread.has_begun:
            raise SkillkitError(
                "this thread ended before its first message", hint="Give the PROMPT again."
            )
        if as_json:
            print_event("thread.started", thread_id=session.agent.id)
            print_event("turn.started")
        view = JsonEventView() if as_json else TranscriptView()
        try:
            await take_turn(session.run(prompt, images=images), workspace=plan.workspace, view=view)
        finally:
            if not as_json and session.thread.has_begun:
                again = " ".join([session.agent.id, *plan.access])
                output.note_at_exit(f"To continue: skillkit run --resume {again}", dim=True)
