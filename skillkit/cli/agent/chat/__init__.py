"""Defines the `skillkit chat` command."""

import asyncio
import sys
from typing import Any

import click

from skillkit.cli.agent.approve import terminal_ask
from skillkit.cli.agent.options import agent_options
from skillkit.cli.help import SectionedCommand
from skillkit.errors import SkillkitError
from skillkit.sandbox.advice import require_unix


@click.command(cls=SectionedCommand)
@click.argument("prompt", required=False)
@agent_options
def chat(prompt: str | None, **flags: Any) -> None:
    """Talk with an agent that has skills and a sandbox.

    PROMPT is the first message. In the chat, /help lists the commands and keys.

    \b
      skillkit chat --skill ./sales-report --workspace sales
    """
    require_unix()
    ask = terminal_ask()
    if not (ask and sys.stdout.isatty()):
        raise SkillkitError(
            "chat needs a terminal", hint="From a script or a pipe, use: skillkit run PROMPT"
        )
    # rich and prompt_toolkit would slow --help and tab completion down.
    from skillkit.cli.agent.chat.repl import run_chat

    try:
        asyncio.run(run_chat(flags, ask, prompt))
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
