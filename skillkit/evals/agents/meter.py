"""Counts an agent's steps and tokens outside its sandbox, and holds it to its limits."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from skillkit.agent import RunLimits
from skillkit.agent.events import Ending
from skillkit.config import Endpoint
from skillkit.config.endpoints import ROUTES
from skillkit.errors import ModelError
from skillkit.evals.agents.protocol import Report, Spent
from skillkit.evals.agents.requests import checked_request
from skillkit.model import Usage
from skillkit.model.failures import Fault
from skillkit.model.reader import count_at, dig
from skillkit.outbound.errors import DeniedError, OutboundError
from skillkit.outbound.peer import PEER_ERRORS
from skillkit.sandbox.egress.route import MAX_BODY_BYTES, Admission
from skillkit.text import estimate_tokens

_COUNTS = (
    *("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"),
    *("prompt_tokens", "completion_tokens"),
)
_LAST_EVENTS = ("response.completed", "response.incomplete", "message_stop")
_REFUSAL_BYTES = 16_384
# An agent may drop a feature that the endpoint refuses, and ask again.
_ADAPTATIONS = 3
# The key, the model or the address is wrong, though the agents would try again.
_LASTING_FAULTS = (401, 403, 404, 405)


@dataclass
class Meter:
    """Guards the model's route. Whatever in the sandbox asks, the agent or a script, is counted."""

    endpoint: Endpoint
    limits: RunLimits
    emit: Callable[[Report], Awaitable[None]]
    on_request: Callable[[str], Awaitable[None]]
    """This is given each request's JSON, before the request is sent."""
    on_dropped: Callable[[Sequence[str]], None]
    """This is given the names of each request's fields that are dropped or replaced."""
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Requests take turns, so that each is checked against all that came before it."""
    stopped: asyncio.Event = field(default_factory=asyncio.Event)
    """This is set once a limit is reached, or the endpoint has failed too often."""
    ending: Ending | None = None
    failure: ModelError | None = None
    """This says why the latest request failed, if it did."""
    steps: int = 0
    tokens: int = 0
    _failures: int = 0

    @asynccontextmanager
    async def guard(self, body: bytes) -> AsyncIterator[Admission]:
        async with self.turn:
            checked, dropped = checked_request(body, self.endpoint.api, self.endpoint.model or "")
            self.on_dropped(dropped)
            await self.on_request(request := json.dumps(checked))
            self.ending = self.limits.reached(self.steps, Usage(input_tokens=self.tokens))
            if self.ending or self.stopped.is_set():
                self.stopped.set()
                raise DeniedError("the trial is over")
            reply = _Reply()
            try:
                yield Admission(request.encode(), reply.begin, reply.feed)
            except (OutboundError, *PEER_ERRORS) as error:
                await self._settle(request, reply, error)
                raise
            await self._settle(request, reply, None)

    async def _settle(self, request: str, reply: "_Reply", error: Exception | None) -> None:
        is_refused = isinstance(error, OutboundError) or (reply.status or 0) >= 300
        if not is_refused:  # Hanging up before the counts come must not make a request free.
            spent = Spent(
                sum(reply.counts.values()) or estimate_tokens(request), int(reply.is_whole)
            )
            self.tokens += spent.tokens
            self.steps += spent.steps
            await self.emit(spent)
        if reply.is_whole:
            self.failure, self._failures = None, 0
            return
        reason = str(error) if isinstance(error, OutboundError) else reply.reason()
        self.failure = ModelError(reason, hint=self._hint(reply.status))
        self._failures += 1
        if reply.status in _LASTING_FAULTS or self._failures > self.endpoint.retries + _ADAPTATIONS:
            self.stopped.set()

    def _hint(self, status: int | None) -> str:
        return {
            None: "Check the endpoint's address, and that its server is running.",
            401: "Check the key. The agent's own login is not used.",
            403: "Check that the key may use this model.",
            404: f"Check that the endpoint serves /{ROUTES[self.endpoint.api]}, and that the model "
            "has its full name: the agent's aliases do not apply.",
            429: "Lower --jobs, or check the account's quota.",
        }.get(status, "Check the endpoint and its own log.")


@dataclass
class _Reply:
    """Reads the counts of tokens in a stream of any of the three APIs."""

    status: int | None = None
    is_whole: bool = False
    counts: dict[str, int] = field(default_factory=dict)
    _line: bytes = b""
    _start: bytes = b""
    _error: str = ""

    def begin(self, status: int) -> None:
        self.status = status

    def feed(self, data: bytes) -> None:
        self._start += data[: _REFUSAL_BYTES - len(self._start)]
        *lines, rest = (self._line + data).split(b"\n")
        self._line = rest if len(rest) <= MAX_BODY_BYTES else b""
        for line in lines:
            if line.startswith(b"data:"):
                with suppress(ValueError, RecursionError):
                    self._read(json.loads(line.removeprefix(b"data:")))

    def reason(self) -> str:
        said = self._error
        if not said and b"data:" not in self._start:
            said = Fault.in_refusal(self._start.decode(errors="replace"), self.status or 0).message
        what = f"answered {self.status}" if (self.status or 0) >= 300 else "gave no whole reply"
        return f"the endpoint {what}: {said}".removesuffix(": ")

    def _read(self, event: object) -> None:
        is_last = dig(event, "type") in _LAST_EVENTS or count_at(event, "usage", "prompt_tokens")
        self.is_whole |= bool(is_last)
        for holder in (event, dig(event, "response"), dig(event, "message")):
            if error := dig(holder, "error"):
                self._error = Fault.read({"error": error}).message
            # Later counts are totals, and leave out what is unchanged.
            self.counts |= {name: n for name in _COUNTS if (n := count_at(holder, "usage", name))}
