"""Reads the body of an endpoint's answer without ever holding more than a stated amount."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import cast

import httpx
from httpx_sse import EventSource

from skillkit.errors import ModelError

# In characters. A reply of 128,000 tokens takes about 1 MB whole, and 40 MB as deltas.
LARGEST_EVENT = 16_000_000
LARGEST_STREAM = 256_000_000


class BoundedBody:
    def __init__(self, response: httpx.Response) -> None:
        self.headers = response.headers
        self._response = response
        self._received = 0
        self._event_start = 0

    async def text(self) -> str:
        return "".join([text async for text in self.aiter_text()])

    async def events(self) -> AsyncGenerator[str, None]:
        """Yield the data of each server-sent event."""
        self._response.encoding = "utf-8"  # An event stream has no other.
        # Of a response, the parser uses only `headers` and `aiter_text`.
        async with aclosing(EventSource(cast(httpx.Response, self)).aiter_sse()) as events:
            async for event in events:
                self._event_start = self._received
                yield event.data

    async def aiter_text(self) -> AsyncGenerator[str, None]:
        async for text in self._response.aiter_text():
            self._received += len(text)
            if self._received - self._event_start > LARGEST_EVENT:
                raise _too_large("at once", LARGEST_EVENT)
            if self._received > LARGEST_STREAM:
                raise _too_large("in one reply", LARGEST_STREAM)
            yield text


def _too_large(how: str, limit: int) -> ModelError:
    return ModelError(
        f"the model's endpoint sent more than {limit // 1_000_000} MB {how}",
        hint="Nothing from that reply was run. Check the endpoint and its own log.",
    )
