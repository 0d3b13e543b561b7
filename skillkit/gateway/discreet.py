"""Keeps the operator's credentials out of errors, which callers and the log both get."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from skillkit.config import Endpoint
from skillkit.errors import SkillkitError
from skillkit.model import Model, Reply, Request
from skillkit.model.protocol import Streamed

# Anything shorter is a stand-in such as "ollama", which is also a word of the message.
SHORTEST_CREDENTIAL = 8


@dataclass
class Discreet:
    """`model`, for an `endpoint` that may quote a key in its refusal."""

    model: Model
    endpoint: Endpoint

    @property
    def name(self) -> str:
        return self.model.name

    async def stream(self, request: Request) -> AsyncGenerator[Streamed, None]:
        try:
            async with aclosing(self.model.stream(request)) as stream:
                async for streamed in stream:
                    yield streamed
        except SkillkitError as error:
            for credential in self._credentials():
                error.message = error.message.replace(credential, "[hidden]")
            raise

    async def compact(self, request: Request) -> Reply | None:
        return None

    def _credentials(self) -> list[str]:
        endpoint = self.endpoint
        sent = [endpoint.api_key or "", *endpoint.headers.values(), *endpoint.query.values()]
        return [
            word for value in sent for word in value.split() if len(word) >= SHORTEST_CREDENTIAL
        ]
