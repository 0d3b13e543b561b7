"""The loop: ask the model, run the calls that it makes, append the results, and ask again."""

import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from contextlib import aclosing
from functools import partial

from skillkit.agent.events import CallFailed, Event, ModelReplied, TurnEnded
from skillkit.agent.relay import relay, together
from skillkit.errors import ModelError
from skillkit.model import Model, Reply, Request, Usage, items
from skillkit.model.items import Item, ToolCall
from skillkit.tools import Tool, ToolError

Emit = Callable[[Event], Awaitable[None]]

DEFAULT_MAX_STEPS = 2000


class Agent:
    """One conversation. `history` only grows, so each request extends the last exactly."""

    def __init__(
        self,
        model: Model,
        *,
        instructions: str,
        tools: Sequence[Tool],
        history: Iterable[Item] = (),
        max_steps: int = DEFAULT_MAX_STEPS,
        news: Callable[[], Iterable[Event]] = tuple,
        warnings: Sequence[str] = (),
    ) -> None:
        """`news` gives what has happened outside any call since it was last asked."""
        self.warnings = warnings
        self._news = news
        self.id = str(uuid.uuid4())
        self.history = list(history)
        self._model = model
        self._instructions = instructions
        self._tools = {tool.name: tool for tool in tools}
        self._definitions = [tool.definition for tool in tools]
        self._max_steps = max_steps

    def run(self, prompt: str) -> AsyncGenerator[Event, None]:
        """Take one turn. Closing the generator stops the turn and its commands."""
        return relay(partial(self._turn, prompt))

    async def _turn(self, prompt: str, deliver: Emit) -> None:
        async def emit(event: Event) -> None:
            for each in (*self._news(), event):
                await deliver(each)

        self.history.append(items.user_message(prompt))
        usage = Usage()
        for step in range(1, self._max_steps + 1):
            reply = await self._ask(emit)
            usage += reply.usage
            text = "\n".join(filter(None, map(items.text_of, reply.items)))
            await emit(ModelReplied(text=text, usage=reply.usage))
            calls = items.tool_calls(reply.items)
            if not calls and not text.strip():
                raise ModelError("the model's reply was empty", hint="Try again.")
            outputs = await together(self._call(call, emit) for call in calls)
            # Added together, so that an interrupted step leaves no call without its output.
            self.history += [*map(items.for_resending, reply.items), *outputs]
            if not calls:
                await emit(TurnEnded(reason="answered", answer=text, steps=step, usage=usage))
                return
        await emit(TurnEnded(reason="step_limit", answer="", steps=self._max_steps, usage=usage))

    async def _ask(self, emit: Emit) -> Reply:
        request = Request(
            instructions=self._instructions,
            tools=self._definitions,
            input=tuple(self.history),
            cache_key=self.id,
        )
        async with aclosing(self._model.stream(request)) as stream:
            async for streamed in stream:
                if isinstance(streamed, Reply):
                    return streamed
                await emit(streamed)
        raise ModelError(f"the model {self._model.name} gave no reply")

    async def _call(self, call: ToolCall, emit: Emit) -> Item:
        try:
            return await self._tool(call.name).call(call, emit)
        except ToolError as error:
            await emit(CallFailed(call_id=call.call_id, tool=call.name, reason=str(error)))
            return items.function_output(call.call_id, f"Error: {error}")

    def _tool(self, name: str) -> Tool:
        if name not in self._tools:
            raise ToolError(f"there is no tool {name!r}; the tools are {', '.join(self._tools)}")
        return self._tools[name]
