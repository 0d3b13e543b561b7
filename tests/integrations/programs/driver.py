"""Holds a conversation of two turns in one framework, and prints the answers."""

import asyncio
import atexit
import inspect
import json
import sys
from pathlib import Path

from skillkit import SkillkitError
from skillkit.agent import ContainerOptions
from skillkit.integrations.toolbox import open_toolbox

INSTRUCTIONS = "You are a florist."
PROMPTS = ("First turn.", "Second turn.")
WAY, API = sys.argv[1:]


def flower() -> str:
    """Name today's flower."""
    return "dahlia"


def shell(command: str) -> str:
    """Stand for a tool of the developer's that has no sandbox."""
    raise AssertionError(command)


def print_children():
    children = [path.read_text() for path in Path("/proc/self/task").glob("*/children")]
    print(json.dumps("".join(children).split()))


def main(adapter, conversation, conflict=SkillkitError):
    """`conversation(adapter, tool)` has the methods `run_sync`, `run` and `stream`."""
    assert inspect.signature(adapter).parameters == inspect.signature(open_toolbox).parameters
    container = ContainerOptions(backend="bubblewrap")
    skills = adapter("./greeter", "./fetcher", workspace="work", container=container)

    async def in_async_with():
        async with skills:
            talk = conversation(skills, flower)
            turn = talk.stream if WAY == "stream" else talk.run
            print(json.dumps([await turn(prompt) for prompt in PROMPTS]))

    if WAY != "sync":
        asyncio.run(in_async_with())
        print_children()
        return
    atexit.register(print_children)  # It runs after the adapter's own, which has no `with` here.
    print(json.dumps(list(map(conversation(skills, flower).run_sync, PROMPTS))))
    try:
        conversation(skills, shell).run_sync("Never sent.")
    except conflict as error:
        print(error, file=sys.stderr)
