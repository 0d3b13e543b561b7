"""Runs the chat: reads a line, acts on it, and reads the next."""

import asyncio
import signal
from typing import Any

from skillkit.about import __version__
from skillkit.agent.compaction import is_note
from skillkit.agent.prompt import is_context
from skillkit.cli import output
from skillkit.cli.agent.chat.commands import describe_folder, handle_line
from skillkit.cli.agent.chat.conversation import Conversation
from skillkit.cli.agent.chat.editor import Editor
from skillkit.cli.agent.chat.markdown import render
from skillkit.errors import SkillkitError
from skillkit.model import items
from skillkit.tools.approvals import Ask

MESSAGES_RECALLED = 6


async def run_chat(flags: dict[str, Any], ask: Ask, first: str | None) -> None:
    _cancel_on(signal.SIGTERM, signal.SIGHUP)
    async with Conversation(flags, ask) as chat:
        editor = Editor(chat)
        _greet(chat)
        try:
            if first and first.strip():
                chat.screen.echo(first)
                await _act(chat, first)
            while not chat.over and (line := await _next_line(chat, editor)) is not None:
                await _act(chat, line)
        finally:
            chat.say_how_to_resume(at_exit=True)


async def _next_line(chat: Conversation, editor: Editor) -> str | None:
    if not chat.inbox.held:
        return await editor.read(chat.typeahead.take())
    line = chat.inbox.held.popleft()
    chat.screen.echo(line)
    return line


async def _act(chat: Conversation, line: str) -> None:
    chat.screen.leave_gap()
    try:
        await handle_line(chat, line)
    except (SkillkitError, OSError) as error:
        if chat.over:
            raise
        chat.return_unsent()
        output.error(str(error))
        chat.screen.leave_gap()
    chat.screen.note()


def _greet(chat: Conversation) -> None:
    session, screen = chat.session, chat.screen
    screen.note(f"skillkit {__version__}", bold=True)
    skills, folder = (
        output.count(len(session.plan.skills), "skill"),
        describe_folder(session.plan.workspace),
    )
    screen.note(f"{session.agent.model.name} with {skills}, in {folder}", dim=True)
    screen.note()
    messages = filter(items.text_of, session.agent.history.items)
    said = [item for item in messages if not (is_context(item) or is_note(item))]
    if len(said) > MESSAGES_RECALLED:
        screen.note(f"For earlier messages: skillkit threads show {session.agent.id}", dim=True)
        screen.note()
    for item in said[-MESSAGES_RECALLED:]:
        if item.get("role") == "user":
            screen.echo(items.text_of(item))
        else:
            screen.print(render(items.text_of(item), screen.console))
        screen.note()


def _cancel_on(*numbers: signal.Signals) -> None:
    """Cancel this task on these signals, so that the commands and the sandbox are stopped."""
    if task := asyncio.current_task():
        for number in numbers:
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
