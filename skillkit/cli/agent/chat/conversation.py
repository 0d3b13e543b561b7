"""Holds a chat's session, which outlives interrupted turns and reopens when settings change."""

import asyncio
import signal
from collections.abc import AsyncGenerator, Coroutine, Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import Any

from skillkit.agent import events
from skillkit.agent.session import Session, open_session
from skillkit.cli import output
from skillkit.cli.agent.chat.screen import Screen
from skillkit.cli.agent.chat.typeahead import Inbox, Typeahead, private_history
from skillkit.cli.agent.chat.view import TurnView
from skillkit.cli.agent.options import plan_from
from skillkit.cli.agent.turn import TurnLimitError, take_turn
from skillkit.cli.model_options import announce_endpoint
from skillkit.errors import SkillkitError
from skillkit.tools.approvals import ApprovalRequest, Ask

# A thread keeps its skills and inputs as they were when it began.
_HELD_BY_THREAD = ("refs", "files", "data")


class Conversation:
    session: Session

    def __init__(self, flags: dict[str, Any], ask: Ask) -> None:
        self.history = private_history()
        self.inbox = Inbox(lambda: self.session.agent)
        self.typeahead = Typeahead(self._entered_during_turn)
        self.screen = Screen(self.inbox, self.typeahead)
        self.images: list[Path] = []
        """The images that will go with the next message."""
        self.over = False
        self._first_flags = self._flags = flags
        self._ask_on_terminal = ask
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> "Conversation":
        await self._open(self._first_flags)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def send(self, prompt: str | None) -> None:
        """Take a turn; with no prompt, go on with the last."""
        images: list[Path] = []
        if prompt is not None:
            images, self.images = self.images, []
        await self._follow(self.session.run(prompt, images=images))

    async def compact(self) -> None:
        await self._follow(self.session.compact())

    async def change(self, **settings: Any) -> None:
        """Go on with the same thread in a new sandbox; if that fails, with the old settings."""
        await self._reopen(self._present_flags() | settings)
        if self.session.thread.has_begun:
            self.screen.note("The sandbox is a new one, so any background job has ended.", dim=True)

    async def start_over(self) -> None:
        inputs = {name: self._first_flags[name] for name in _HELD_BY_THREAD}
        self.say_how_to_resume()
        await self._reopen(self._present_flags() | inputs | {"resume": None})

    def return_unsent(self) -> None:
        """Put what was queued back in the line: it was written for a turn that has now stopped."""
        lines = [*self.inbox.take_all(), self.typeahead.take()]
        self.typeahead.line.insert_text("\n".join(filter(None, lines)))

    def say_how_to_resume(self, *, at_exit: bool = False) -> None:
        if self.session.thread.has_begun:
            note = output.note_at_exit if at_exit else output.note
            note(f"To continue: skillkit chat --resume {self.session.agent.id}", dim=True)

    def context_used(self) -> tuple[int, int | None]:
        """Return the estimated tokens of the next request, and the model's window if known."""
        agent = self.session.agent
        return agent.compactor.tokens(agent.history.request()), agent.compactor.window

    def _present_flags(self) -> dict[str, Any]:
        plan = self.session.plan
        flags = {**self._flags, **plan.overrides, "workspace": plan.workspace, "resume": None}
        if not self.session.thread.has_begun:  # Its thread is dropped on closing.
            return flags
        return flags | dict.fromkeys(_HELD_BY_THREAD, ()) | {"resume": self.session.agent.id}

    async def _open(self, flags: dict[str, Any]) -> None:
        with _interruptible():
            plan = plan_from(flags, default_approval="on-request")
        announce_endpoint(plan.endpoint)
        self.session = await self._stack.enter_async_context(open_session(plan, ask=self._ask))
        self._flags = flags
        output.warn_all(self.session.warnings)

    async def _reopen(self, flags: dict[str, Any]) -> None:
        """Open a session with `flags`, or else the present ones. If both fail, end the chat."""
        if self.typeahead.line.text:  # Opening a session may ask what its skills can have.
            with self.screen.busy("Waiting"), self.inbox.during_turn():
                if not await _unless_interrupted(self.screen.until_typing_stops()):
                    raise SkillkitError("nothing was changed", hint="Give the command again.")
        otherwise = self._present_flags()
        # The old one first: a thread is held by one session at a time.
        self.over = True
        await self._stack.aclose()
        try:
            await self._open(flags)
        except (SkillkitError, OSError):
            await self._open(otherwise)
            self.over = False
            raise
        self.over = False

    def _entered_during_turn(self, line: str) -> None:
        self.inbox.add(line)
        self.history.append_string(line)

    async def _ask(self, request: ApprovalRequest) -> bool:
        await self.screen.until_typing_stops()
        with self.screen.paused():
            return await self._ask_on_terminal(request)

    async def _follow(self, stream: AsyncGenerator[events.Event, None]) -> None:
        if not await _unless_interrupted(self._show(stream)):
            self.return_unsent()
            self.screen.note("Interrupted. Say what to do instead, or /continue.", fg="yellow")

    async def _show(self, stream: AsyncGenerator[events.Event, None]) -> None:
        try:
            with self.screen.busy("Thinking"), self.inbox.during_turn():
                view = TurnView(self.screen)
                await take_turn(stream, workspace=self.session.plan.workspace, view=view)
        except TurnLimitError as ended:
            self.return_unsent()
            self.screen.note(f"The turn reached its {ended.limit}. /continue goes on.", fg="yellow")


async def _unless_interrupted(work: Coroutine[Any, Any, None]) -> bool:
    """Let Ctrl-C cancel `work` alone, and return False if it did."""
    loop, task = asyncio.get_running_loop(), asyncio.create_task(work)
    outer_handler = signal.getsignal(signal.SIGINT)
    # Only once: a second Ctrl-C must not cut short the stopping of a command.
    loop.add_signal_handler(signal.SIGINT, lambda: task.cancelling() or task.cancel())
    try:
        await task
    except asyncio.CancelledError:
        if (outer := asyncio.current_task()) and outer.cancelling():
            raise
        return False
    finally:
        loop.remove_signal_handler(signal.SIGINT)
        signal.signal(signal.SIGINT, outer_handler)
    return True


@contextmanager
def _interruptible() -> Iterator[None]:
    """Let Ctrl-C stop a download or a question. asyncio would hold it until the next await."""
    held = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, held)
