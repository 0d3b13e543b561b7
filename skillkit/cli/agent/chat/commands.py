"""Defines the chat's slash commands."""

import asyncio
import difflib
import shlex
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from skillkit.agent.compaction import skills_used
from skillkit.agent.prompt.attachments import attach_image
from skillkit.cli import output
from skillkit.cli.agent.activity import describe_usage
from skillkit.cli.agent.chat.conversation import Conversation
from skillkit.cli.agent.chat.typeahead import parse_command
from skillkit.config import user_path
from skillkit.errors import SkillkitError
from skillkit.loader.catalog import CONTAINER_ROOT
from skillkit.sandbox import check_workspace
from skillkit.tools.approvals import ApprovalMode

SKILLS_LISTED = 40
PERMISSIONS = {
    "read-only": "commands cannot change the workspace",
    "workspace-write": "commands may change the workspace",
    "never": "you are never asked, and what needs approval is refused",
    "on-request": "you are asked when the model wants a host or your confirmation",
    "always": "you are asked before every command, patch and MCP call",
}
KEYS = {
    "$NAME": "In a message, use that skill.",
    "Enter": "Send. During a turn, the message reaches the next step.",
    "Tab": "Complete a command, a skill or a path.",
    "Alt-Enter, Ctrl-J": "Start a new line.",
    "Up, Down, Ctrl-R": "Recall or search earlier messages.",
    "Ctrl-C": "Interrupt the turn, or clear the line.",
    "Ctrl-D": "Leave.",
}


@dataclass(frozen=True)
class Command:
    run: Callable[[Conversation, str], Awaitable[None]]
    summary: str
    argument: str = ""


async def handle_line(chat: Conversation, line: str) -> None:
    """Run `line` if it is a command, and otherwise send it to the model."""
    if not (parsed := parse_command(line)):
        await chat.send(line.strip())
        return
    name, argument = parsed
    command = COMMANDS.get(_ALIASES.get(name, name))
    if not command:
        close = difflib.get_close_matches(name, COMMANDS, n=1, cutoff=0.7)
        guess = f"Did you mean {close[0]}?" if close else "/help lists them."
        raise SkillkitError(
            f"there is no command {name}",
            hint=f"{guess} To send it as a message, put a space first.",
        )
    if argument and not command.argument:
        raise SkillkitError(f"{name} takes nothing after it", hint=f"Type {name} alone.")
    await command.run(chat, argument)


def describe_folder(folder: Path) -> str:
    home = user_path("~")
    return str("~" / folder.relative_to(home) if folder.is_relative_to(home) else folder)


async def _skills(chat: Conversation, words: str) -> None:
    session, wanted = chat.session, words.casefold().split()
    if not session.plan.skills:
        chat.screen.note("No skills are loaded. Put some in .agents/skills, or use --skill.")
        return
    history = session.agent.history.items
    used = {skill.name for skill in skills_used(history, session.plan.skills, CONTAINER_ROOT)}
    found = [
        skill
        for skill in session.plan.skills
        if all(word in f"{skill.name} {skill.description}".casefold() for word in wanted)
    ]
    found.sort(key=lambda skill: (skill.name not in used, skill.name))
    rows = {
        f"${skill.name}" + " (in use)" * (skill.name in used): skill.description
        for skill in found[:SKILLS_LISTED]
    }
    chat.screen.columns(rows, wrap=False)
    if not found:
        chat.screen.note(f"No skill matches {words!r}.")
    elif (more := len(found) - SKILLS_LISTED) > 0:
        chat.screen.note(f"and {more:,} more; /skills WORDS narrows the list", dim=True)


async def _compact(chat: Conversation, _: str) -> None:
    _require_begun(chat, "compact")
    await chat.compact()


async def _continue(chat: Conversation, _: str) -> None:
    _require_begun(chat, "continue")
    await chat.send(None)


async def _cd(chat: Conversation, typed: str) -> None:
    try:
        folder = check_workspace(_path(chat, typed))
    except SkillkitError as error:
        hint = f"The workspace is still {describe_folder(chat.session.plan.workspace)}."
        raise SkillkitError(error.message, hint=hint) from error
    if folder != chat.session.plan.workspace:
        await chat.change(workspace=folder)
    chat.screen.note(f"Working in {describe_folder(chat.session.plan.workspace)}")


async def _permissions(chat: Conversation, typed: str) -> None:
    wanted: dict[str, str] = {}
    for word in typed.lower().split():
        setting = "approval" if word in get_args(ApprovalMode) else "mode"
        if word not in PERMISSIONS or wanted.setdefault(setting, word) != word:
            raise SkillkitError(
                f"cannot set the permissions to {typed!r}",
                hint="Give read-only or workspace-write, and/or never, on-request or always.",
            )
    if any(chat.session.plan.overrides[setting] != word for setting, word in wanted.items()):
        await chat.change(**wanted)
    chosen = (chat.session.plan.container.mode, chat.session.plan.agent.approval)
    chat.screen.columns(
        {
            f"{'●' if word in chosen else '○'} {word}": meaning
            for word, meaning in PERMISSIONS.items()
            if word in chosen or not typed
        }
    )


async def _usage(chat: Conversation, _: str) -> None:
    tokens, window = chat.context_used()
    share = f" of {window:,} ({tokens / window:.0%})" if window else "; the window is not known"
    chat.screen.columns(
        {
            "Thread": chat.session.agent.id,
            "Model": chat.session.agent.model.name,
            "Used": describe_usage(chat.session.thread.usage),
            "Context": f"about {output.count(tokens, 'token')}{share}",
        }
    )


async def _image(chat: Conversation, typed: str) -> None:
    if not typed:
        raise SkillkitError("/image needs a file", hint="For example: /image chart.png")
    path = _path(chat, typed)
    # A bad file is refused now, before a message has been written to go with it.
    await asyncio.to_thread(attach_image, path)
    chat.images.append(path)
    chat.screen.note(f"{path.name} will go with your next message.")


async def _new(chat: Conversation, _: str) -> None:
    await chat.start_over()
    chat.screen.note("This is a new thread.")


async def _help(chat: Conversation, _: str) -> None:
    commands = {f"{name} {each.argument}": each.summary for name, each in COMMANDS.items()}
    chat.screen.columns({**commands, "": "", **KEYS})


async def _quit(chat: Conversation, _: str) -> None:
    chat.over = True


def _require_begun(chat: Conversation, verb: str) -> None:
    if not chat.session.thread.has_begun:
        raise SkillkitError(f"there is nothing to {verb} yet", hint="Send a message first.")


def _path(chat: Conversation, typed: str) -> Path:
    """Return the path as written or, if that is missing, without the quoting of a shell."""
    plain = chat.session.plan.workspace / user_path(typed)
    try:
        (unquoted,) = shlex.split(typed)
    except ValueError:
        return plain
    return plain if plain.exists() else chat.session.plan.workspace / user_path(unquoted)


COMMANDS = {
    "/skills": Command(_skills, "List the skills, or those that match.", "[WORDS]"),
    "/compact": Command(_compact, "Shorten the conversation now."),
    "/cd": Command(_cd, "Show or change the workspace.", "[FOLDER]"),
    "/permissions": Command(_permissions, "Show or change what commands may do.", "[MODE]..."),
    "/usage": Command(_usage, "Show the tokens used, and how full the context is."),
    "/image": Command(_image, "Send a picture with the next message.", "FILE"),
    "/continue": Command(_continue, "Go on with a turn that was stopped."),
    "/new": Command(_new, "Start a new thread."),
    "/help": Command(_help, "List the commands and keys."),
    "/quit": Command(_quit, "Leave. The thread is saved."),
}
_ALIASES = {"/exit": "/quit", "/": "/help"}
