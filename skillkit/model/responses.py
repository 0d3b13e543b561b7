"""A client for any endpoint that speaks the Responses API."""

import json
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Self

import httpx
from httpx_sse import EventSource

from skillkit import http
from skillkit.config import OPENAI_URL, Endpoint
from skillkit.errors import ModelError
from skillkit.model.protocol import Reply, Request, Streamed
from skillkit.model.stream import NOT_A_RESPONSES_API, StreamReader, error_message

# A reasoning model can be silent for minutes.
SILENCE_TIMEOUT = 600.0

UNREACHABLE = "Start it, or name another with --base-url or OPENAI_BASE_URL."
STATUS_HINTS = {
    401: "Set OPENAI_API_KEY to a key that this endpoint accepts.",
    403: "Check that the key in OPENAI_API_KEY may use this model.",
    404: f"Check the model's name. {NOT_A_RESPONSES_API}",
    429: "Wait and try again, or check the account's quota.",
}


class ResponsesModel:
    """A model behind `base_url`. Use it in `async with`, which closes its connections."""

    def __init__(
        self, name: str, *, base_url: str = OPENAI_URL, api_key: str | None = None
    ) -> None:
        self.name = name
        self._client = http.async_client(
            base_url, headers=http.bearer(api_key), timeout=SILENCE_TIMEOUT
        )
        self._server = f"the model's endpoint at {http.shown(self._client.base_url)}"

    @classmethod
    def at(cls, endpoint: Endpoint) -> Self:
        return cls(endpoint.model or "", base_url=endpoint.base_url, api_key=endpoint.api_key)

    async def compact(self, request: Request) -> Reply | None:
        return None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    async def stream(self, request: Request) -> AsyncGenerator[Streamed, None]:
        headers = {"Content-Type": "application/json", "Accept": "text/event-stream"}
        reader, reply = StreamReader(), None
        with http.reaching(self._server, hint=UNREACHABLE):
            async with self._client.stream(
                "POST", "responses", content=self._body(request), headers=headers
            ) as response:
                await self._require_stream(response)
                # Reading on past the reply lets the next request reuse the connection. Once the
                # stream has begun, a break in it matters only if the reply is missing.
                with suppress(httpx.TransportError):
                    async for event in EventSource(response).aiter_sse():
                        if reply or event.data in ("", "[DONE]"):
                            continue
                        streamed = reader.read(event.data)
                        if isinstance(streamed, Reply):
                            reply = streamed
                        elif streamed:
                            yield streamed
        if reply is None:
            raise ModelError(
                f"{self._server} stopped before its reply was complete",
                hint="Nothing from that reply was run. Try again.",
            )
        yield reply

    async def offered_models(self) -> list[str] | None:
        """The names that the endpoint lists, if it lists any. Asking costs no tokens."""
        with http.reaching(self._server, hint=UNREACHABLE):
            response = await self._client.get("models", timeout=http.CONNECT_TIMEOUT)
        if response.status_code == httpx.codes.UNAUTHORIZED or response.is_server_error:
            raise self._refusal(response)
        try:
            return [str(model["id"]) for model in response.json()["data"]]
        except (ValueError, LookupError, TypeError):
            return None

    def _body(self, request: Request) -> bytes:
        body = {
            "model": self.name,
            "instructions": request.instructions,
            "tools": request.tools,
            "input": request.input,
            "stream": True,
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": request.cache_key,
        }
        return json.dumps(body, separators=(",", ":")).encode()

    async def _require_stream(self, response: httpx.Response) -> None:
        if not response.is_success:
            await response.aread()
            raise self._refusal(response)
        if "text/event-stream" not in response.headers.get("Content-Type", ""):
            raise ModelError(
                f"{self._server} did not answer with an event stream", hint=NOT_A_RESPONSES_API
            )

    def _refusal(self, response: httpx.Response) -> ModelError:
        cause = response.text.strip()[:300] or response.reason_phrase
        with suppress(ValueError):
            cause = error_message(response.json()) or cause
        return ModelError(
            f"{self._server} answered {response.status_code}: {cause}",
            hint=STATUS_HINTS.get(response.status_code, "Check the endpoint and its own log."),
        )
