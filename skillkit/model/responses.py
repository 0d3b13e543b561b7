"""A client for any endpoint that speaks the Responses API."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Self

import anyio
import httpx
from httpx_sse import EventSource

from skillkit import http
from skillkit.config import OPENAI_URL, Endpoint
from skillkit.errors import ConfigError, ModelError, NetworkError
from skillkit.model.failures import NOT_A_RESPONSES_API, NOTHING_RAN, Fault, PassingError
from skillkit.model.protocol import Reply, Request, Retrying, Streamed
from skillkit.model.stream import StreamReader, read_compaction
from skillkit.model.wire import RequestWriter

# A reasoning model can be silent for minutes.
SILENCE_TIMEOUT = 600.0
# How long a stream may stay open after its reply before the connection is given up.
LINGER_TIMEOUT = 0.25

UNREACHABLE = "Start it, or name another with --profile, --base-url or OPENAI_BASE_URL."
NO_SUCH_ROUTE = (404, 405, 501)


class ResponsesModel:
    """A model behind `base_url`. Use it in `async with`, which closes its connections."""

    def __init__(
        self,
        name: str,
        *,
        base_url: str = OPENAI_URL,
        api_key: str | None = None,
        endpoint: Endpoint | None = None,
    ) -> None:
        """`endpoint` supplies the other choices, such as headers; `at` takes them all from it."""
        self.name = name
        self._endpoint = replace(
            endpoint or Endpoint(), model=name, base_url=base_url, api_key=api_key
        )
        self._client = _client_for(self._endpoint)
        self._server = f"the model's endpoint at {http.shown(self._client.base_url)}"
        # Joined once: httpx would parse a relative address again for each request.
        self._responses_url = self._client.base_url.join("responses")
        self._writer = RequestWriter(self._endpoint)
        self._has_answered = False
        self._may_compact = True

    @classmethod
    def at(cls, endpoint: Endpoint) -> Self:
        if not endpoint.model:
            raise ConfigError("no model is configured", hint="Name one with --model.")
        return cls(
            endpoint.model, base_url=endpoint.base_url, api_key=endpoint.api_key, endpoint=endpoint
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    async def stream(self, request: Request) -> AsyncGenerator[Streamed, None]:
        """Calls are handed over only in a whole reply, so a retry never repeats a command."""
        for attempt in itertools.count(1):
            try:
                async with aclosing(self._stream_once(request)) as stream:
                    async for streamed in stream:
                        yield streamed
                return
            except PassingError as failure:
                seconds = failure.delay(attempt, self._endpoint.retries)
                yield Retrying(attempt, seconds, failure.message)
            await asyncio.sleep(seconds)

    async def compact(self, request: Request) -> Reply | None:
        attempts = itertools.count(1)
        while self._may_compact:
            try:
                return await self._compact_once(request)
            except PassingError as failure:
                await asyncio.sleep(failure.delay(next(attempts), self._endpoint.retries))
        return None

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

    async def _stream_once(self, request: Request) -> AsyncGenerator[Streamed, None]:
        reader, reply = StreamReader(), None
        body = partial(self._writer.response, request)
        async with self._post(self._responses_url, body, "text/event-stream") as response:
            self._require_stream(response)
            response.encoding = "utf-8"  # An event stream has no other.
            events = EventSource(response).aiter_sse()
            # Once the stream has begun, a break in it matters only if the reply is missing.
            with suppress(httpx.TransportError, TimeoutError):
                async for event in events:
                    streamed = reader.read(event.data)
                    if isinstance(streamed, Reply):
                        reply = streamed
                        break
                    if streamed:
                        yield streamed
                # Reading to the end lets the next request reuse the connection.
                async with asyncio.timeout(LINGER_TIMEOUT):
                    async for _ in events:
                        pass
        if reply is None:
            problem = f"{self._server} stopped before its reply was complete"
            raise PassingError(ModelError(problem, hint=NOTHING_RAN))
        yield reply

    async def _compact_once(self, request: Request) -> Reply | None:
        body = partial(self._writer.compaction, request)
        async with self._post("responses/compact", body, "application/json") as response:
            await response.aread()
        if response.status_code in NO_SUCH_ROUTE:
            self._may_compact = False
            return None
        if not response.is_success:
            raise self._refusal(response)
        return read_compaction(response.text)

    @asynccontextmanager
    async def _post(
        self, url: httpx.URL | str, body: Callable[[], bytes], accept: str
    ) -> AsyncIterator[httpx.Response]:
        """The response, already read if it is a refusal."""
        headers = {"Content-Type": "application/json", "Accept": accept}
        try:
            with http.reaching(self._server, hint=UNREACHABLE):
                while True:
                    async with self._client.stream(
                        "POST", url, content=body(), headers=headers
                    ) as response:
                        self._has_answered = True
                        if response.is_success or not await self._can_adapt_to(response):
                            yield response
                            return
        except NetworkError as error:
            # An address that has never answered is more likely wrong than busy.
            if self._has_answered or not _is_unreachable(error):
                raise PassingError(error) from error
            raise

    async def _can_adapt_to(self, refusal: httpx.Response) -> bool:
        await refusal.aread()
        return refusal.status_code == httpx.codes.BAD_REQUEST and self._writer.leave_out(
            Fault.in_response(refusal).parameter
        )

    def _require_stream(self, response: httpx.Response) -> None:
        if not response.is_success:
            raise self._refusal(response)
        if "text/event-stream" not in response.headers.get("Content-Type", ""):
            raise ModelError(
                f"{self._server} did not answer with an event stream", hint=NOT_A_RESPONSES_API
            )

    def _refusal(self, response: httpx.Response) -> ModelError:
        fault = Fault.in_response(response)
        return fault.as_error(
            f"{self._server} answered {response.status_code}: {fault.message[:1000]}",
            hint=_way_out(response.status_code, fault, self._endpoint),
            response=response,
        )


def preload_transport() -> None:
    """Import what httpx would on its first request. For a thread that has no event loop."""
    anyio.run(anyio.sleep, 0)


def _client_for(endpoint: Endpoint) -> httpx.AsyncClient:
    """Also from the whole address of a request, which is what Azure's portal shows."""
    url = http.parse_url(endpoint.base_url)
    base = str(url.copy_with(query=None, fragment=None)).rstrip("/").removesuffix("/responses")
    key = http.bearer(endpoint.api_key)
    if endpoint.api_key and endpoint.api_key_header:
        key = {endpoint.api_key_header: endpoint.api_key}
    client = http.async_client(base, headers={**key, **endpoint.headers}, timeout=SILENCE_TIMEOUT)
    client.params = url.params.merge(dict(endpoint.query))
    return client


def _is_unreachable(error: NetworkError) -> bool:
    causes = httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError
    return isinstance(error.__cause__, causes)


def _way_out(status: int, fault: Fault, endpoint: Endpoint) -> str:
    key = endpoint.api_key_env or "the profile's api_key"
    about_effort = "reasoning" in fault.parameter or "think" in fault.message
    if status == httpx.codes.BAD_REQUEST and endpoint.reasoning_effort and about_effort:
        return "Choose another --reasoning-effort, or none for a model that does not reason."
    if httpx.codes.is_redirect(status):
        return "Redirects are not followed. Use the endpoint's final address as the base URL."
    return {
        401: f"Set {key} to a key that this endpoint accepts.",
        403: f"Check that the key in {key} may use this model.",
        404: f"Check the model's name. {NOT_A_RESPONSES_API}",
        429: "Wait and try again, or check the account's quota.",
    }.get(status, "Check the endpoint and its own log.")
