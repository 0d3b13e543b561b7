"""Finds out whether a model can do what an agent needs: call a tool, and take its result."""

import json
from dataclasses import replace

from skillkit.errors import ModelError
from skillkit.model import items
from skillkit.model.portable import SHELL_FUNCTION
from skillkit.model.protocol import Model, Request, Usage, complete

# The messages are laid out as a run's are, since a chat template may refuse just that.
_REQUEST = Request(
    instructions="You are an agent that does the user's task by calling the shell tool.",
    tools=[SHELL_FUNCTION],
    input=(
        items.developer_message("Commands are allowed."),
        items.user_message("The shell is bash."),
        items.user_message("Run `echo ready` with the shell tool, and then say what it printed."),
    ),
    cache_key="skillkit-probe",
)
_NO_TOOLS = (
    "Choose a model that is trained to call tools. A local server also needs them switched on: "
    "--jinja for llama.cpp, and --enable-auto-tool-choice with --tool-call-parser for vLLM."
)


async def probe(model: Model) -> Usage:
    """Send two small requests, and raise an error that says what is wrong. No command is run."""
    first = await complete(model, _REQUEST)
    if not (calls := items.open_calls(first.items)):
        said = " ".join(items.answer_of(first.items).split())[:200]
        raise ModelError(f"{model.name} called no tool; it said {said!r}", hint=_NO_TOOLS)
    sent_back = [items.for_resending(item) for item in first.items]
    for call in items.open_calls(sent_back):
        if call.name != SHELL_FUNCTION["name"] or "command" not in json.loads(call.arguments):
            made = f"{calls[0].name}({calls[0].arguments})"[:200]
            raise ModelError(f"{model.name} made a call that cannot be run: {made}", hint=_NO_TOOLS)
    outputs = [items.output_for(call, "Exit code: 0\nready") for call in calls]
    second = await complete(model, replace(_REQUEST, input=(*_REQUEST.input, *sent_back, *outputs)))
    return first.usage + second.usage
