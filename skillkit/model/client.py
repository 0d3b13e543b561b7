"""Implements what every API's client shares: the connection, the retries and the errors."""

import asyncio
import itertools
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import replace
from typing import ClassVar, Self

import anyio
import httpx

from skillkit import http
from skillkit.config import Endpoint
from skillkit.config.endpoints import OPENAI_URL, ROUTES, Api
from skillkit.errors import ModelError, NetworkError, SkillkitError
from skillkit.model.failures import (
    NOTHING_RAN,
    WRONG_API,
    CutShortError,
    Fault,
    FaultError,
    Redactor,
    TransientError,
)
from skillkit.model.offload import offload
from skillkit.model.omissions import OmissionSearch, OmittedKeys
from skillkit.model.protocol import Reply, Request, Retrying, StreamEvent
from skillkit.model.reader import BoundedBody, StreamReader, count_at
from skillkit.model.writer import RequestWriter

# A reasoning model can be silent for minutes.
SILENCE_TIMEOUT = 600.0
# How long a stream may stay open after its reply before the connection is given up.
DRAIN_TIMEOUT = 0.25
# How long a run waits to be told the model's window before it goes on without.
WINDOW_TIMEOUT = 3.0
WINDOW_RETRY_SECONDS = 10.0

UNREACHABLE = (
    "Check the connection and that the server is running, "
    "or name another with --profile, --base-url or OPENAI_BASE_URL."
)
NO_SUCH_ROUTE = (404, 405, 501)

# Where vLLM, OpenRouter, Groq, Anthropic, Mistral and llama.cpp list a model's window.
_WINDOW_FIELDS = (
    "max_model_len context_length context_window max_input_tokens max_context_length meta.n_ctx"
)


class HttpModel:
    """A model behind `base_url`. Use it in `async with`, which closes its connections."""

    api: ClassVar[Api]
    _Writer: ClassVar[type[RequestWriter]]
    _Reader: ClassVar[type[StreamReader]]
    _LISTING: ClassVar[Mapping[str, int]] = {}
    """The query that asks for the whole list of models."""

    def __init__(
        self,
        name: str,
        *,
        base_url: str = OPENAI_URL,
        api_key: str | None = None,
        endpoint: Endpoint | None = None,
    ) -> None:
        """Take the other choices, such as headers, from `endpoint`."""
        self.name = name
        self._endpoint = replace(
            endpoint or Endpoint(), api=self.api, model=name, base_url=base_url, api_key=api_key
        )
        url = http.parse_url(base_url)
        own = {name.lower() for name in self._endpoint.headers}
        usual = {name: value for name, value in self._headers().items() if name.lower() not in own}
        self._own_headers = {**usual, **self._endpoint.headers}
        self._client = http.async_client(
            self._base(url), headers=self._own_headers, timeout=SILENCE_TIMEOUT
        )
        self._client.params = url.params.merge(dict(self._endpoint.query))
        self._server = f"the model's endpoint at {http.shown(self._client.base_url)}"
        # Joined once: httpx would parse a relative address again for each request.
        self._url = self._client.base_url.join(ROUTES[self.api])
        self._writer = self._Writer(self._endpoint)
        self._redactor = Redactor(self._endpoint)
        self._omitted: OmittedKeys = frozenset()
        self._listed: dict[str, int | None] | None = None
        self._next_listing = 0.0
        self._has_answered = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    async def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        """Yield deltas and a `Reply`. Calls come only in the reply, so a retry repeats none."""
        search = OmissionSearch(request.input, self._omitted)
        announced, failures = itertools.count(1), itertools.count(1)
        with self._redactor.errors():
            while True:
                revision = self._writer.revision
                try:
                    async with aclosing(self._stream_once(request, search.omitted)) as stream:
                        async for streamed in stream:
                            yield streamed
                    return
                except FaultError as failure:
                    error = self._error(failure)
                    is_adapted = self._adapt(failure.fault, revision)
                    if is_adapted and failure.fault.status:
                        continue  # Nothing was streamed, so nobody needs to know.
                    is_transient = isinstance(error, TransientError)
                    if is_adapted:
                        seconds, reason = 0.0, error.message
                    elif part := search.widen(failure.fault, is_transient=is_transient):
                        seconds, reason = 0.0, f"leaving out {part}, as {error.message}"
                    else:
                        seconds, reason = self._delay(error, failures), error.message
                except TransientError as error:
                    seconds, reason = self._delay(error, failures), error.message
                yield Retrying(next(announced), seconds, self._redactor.redact(reason))
                await asyncio.sleep(seconds)

    def addressing(self) -> tuple[httpx.URL, dict[str, str], Sequence[str]]:
        """Return the URL and headers of a request for a reply, and the credentials among them."""
        url = self._url.copy_with(params=self._client.params or None)
        return url, self._own_headers, self._redactor.credentials

    async def compact(self, request: Request) -> Reply | None:
        return None

    async def offered_models(self) -> list[str] | None:
        """Return the names that the endpoint lists, if it lists any. Asking costs no tokens."""
        self._listed = await self._list_models()
        return None if self._listed is None else list(self._listed)

    async def context_window(self, name: str | None = None) -> int | None:
        """Return the window that is configured, or else listed for this model or for `name`."""
        unknown = self._listed is None and not self._endpoint.context_window
        if unknown and time.monotonic() >= self._next_listing:
            # A request will report a real fault, and a server that is starting is asked again.
            with suppress(SkillkitError), anyio.move_on_after(WINDOW_TIMEOUT):
                self._listed = await self._list_models() or {}
            self._next_listing = time.monotonic() + WINDOW_RETRY_SECONDS
        return self._endpoint.context_window or (self._listed or {}).get(name or self.name)

    def _base(self, url: httpx.URL) -> str:
        """Return the base URL, also given a request's whole address, as Azure's portal shows it."""
        base = str(url.copy_with(query=None, fragment=None)).rstrip("/")
        for route in ROUTES.values():
            base = base.removesuffix(f"/{route}")
        return base

    def _headers(self) -> dict[str, str]:
        key, header = self._endpoint.api_key, self._endpoint.api_key_header
        return {header: key} if key and header else http.bearer(key)

    async def _list_models(self) -> dict[str, int | None] | None:
        with self._redactor.errors(), http.reaching(self._server, hint=UNREACHABLE):
            async with self._client.stream(
                "GET", "models", params=self._LISTING, timeout=http.CONNECT_TIMEOUT
            ) as answer:
                text, status = await BoundedBody(answer).text(), answer.status_code
            if not answer.is_success:
                fault = Fault.in_refusal(text, status)
                if fault.is_about_key or (status >= 500 and status not in NO_SUCH_ROUTE):
                    raise self._error(FaultError(fault, answer.headers))
        try:
            listed = json.loads(text)
            models = listed if isinstance(listed, list) else listed["data"]
            return {str(each["id"]).removeprefix("models/"): _window(each) for each in models}
        except (ValueError, LookupError, TypeError, RecursionError):
            return None

    async def _stream_once(
        self, request: Request, omitted: OmittedKeys
    ) -> AsyncGenerator[StreamEvent, None]:
        reader, writer = self._Reader(), self._writer
        content = await offload(writer.unwritten(request), lambda: writer.body(request, omitted))
        async with self._post(self._url, content, "text/event-stream") as body:
            if "text/event-stream" not in body.headers.get("Content-Type", ""):
                problem = f"{self._server} did not answer with an event stream"
                raise ModelError(problem, hint=WRONG_API)
            async with aclosing(body.events()) as events:
                # Once the stream has begun, a break in it matters only if the reply is missing.
                with suppress(httpx.TransportError):
                    async for data in events:
                        for delta in reader.read(data):
                            yield delta
                        if reader.has_ended:
                            break
                await _drain(events, reader)
        reply = self._reply(reader, request, body)
        self._omitted |= omitted
        yield reply

    def _reply(self, reader: StreamReader, request: Request, body: BoundedBody) -> Reply:
        try:
            reply = reader.reply()
        except FaultError as failure:
            failure.headers = body.headers  # Azure names its wait on an answer of 200.
            raise
        except CutShortError as cut:
            limit = request.parameters.get("max_output_tokens") or self._endpoint.max_output_tokens
            cut.may_be_overflow = cut.reason == "max_output_tokens" and not limit
            raise
        if reply is None:
            problem = f"{self._server} stopped before its reply was complete"
            raise TransientError(ModelError(problem, hint=NOTHING_RAN))
        return reply

    @asynccontextmanager
    async def _post(
        self, url: httpx.URL | str, content: bytes, accept: str
    ) -> AsyncIterator[BoundedBody]:
        """Yield the body of a successful answer, or raise a refusal as a `FaultError`."""
        headers = {"Content-Type": "application/json", "Accept": accept}
        try:
            with http.reaching(self._server, hint=UNREACHABLE):
                async with self._client.stream(
                    "POST", url, content=content, headers=headers
                ) as response:
                    self._has_answered = True
                    body = BoundedBody(response)
                    if not response.is_success:
                        text = await body.text() or response.reason_phrase
                        raise FaultError(Fault.in_refusal(text, response.status_code), body.headers)
                    yield body
        except NetworkError as error:
            # An address that has never answered is more likely wrong than busy.
            if self._has_answered or not _is_unreachable(error):
                raise TransientError(error) from error
            raise

    def _adapt(self, fault: Fault, revision: int) -> bool:
        """Try to avoid `fault` in future, and return whether requests changed since `revision`."""
        # A request that ran at the same time may have met the same fault first.
        if self._writer.revision == revision and fault.may_be_about_request:
            self._writer.adapt(fault)
        return self._writer.revision != revision

    def _delay(self, error: ModelError, failures: Iterator[int]) -> float:
        """Return the seconds until the next try, or raise `error` if there is to be none."""
        if not isinstance(error, TransientError):
            raise error from None
        return error.delay(next(failures), self._endpoint.retries)

    def _error(self, failure: FaultError) -> ModelError:
        fault = failure.fault
        what = f"{self._server} answered {fault.status}" if fault.status else "the model failed"
        return fault.as_error(
            self._redactor.redact(f"{what}: {fault.message or 'no reason given'}"),
            hint=_hint_for(fault, self._endpoint),
            headers=failure.headers,
        )


def preload_transport() -> None:
    """Import what httpx would on its first request. Call it on a thread with no event loop."""
    anyio.run(anyio.sleep, 0)


async def _drain(events: AsyncIterator[str], reader: StreamReader) -> None:
    """Read to the end, which frees the connection and may bring the reason for a failure."""
    with suppress(httpx.TransportError, TimeoutError, ModelError):
        async with asyncio.timeout(DRAIN_TIMEOUT):
            async for data in events:
                if reader.has_failed:
                    list(reader.read(data))


def _window(listed: object) -> int | None:
    counts = (count_at(listed, *field.split(".")) for field in _WINDOW_FIELDS.split())
    return next(filter(None, counts), None)


def _is_unreachable(error: NetworkError) -> bool:
    causes = httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError
    return isinstance(error.__cause__, causes)


def _hint_for(fault: Fault, endpoint: Endpoint) -> str:
    if fault.status is None:
        return NOTHING_RAN
    key = endpoint.api_key_env or "the profile's api_key"
    if fault.is_about_key:
        return f"Set {key} to a key that this endpoint accepts."
    if endpoint.api == "chat" and fault.mentions("v1/responses"):
        return "Use --api responses."
    if fault.status == 400 and endpoint.reasoning_effort and fault.mentions("reason|think|effort"):
        return "Choose another --reasoning-effort, or none for a model that does not reason."
    if fault.mentions("support tools|tool.choice|--jinja"):
        return "Choose a model that can call tools, and start its server with tool calls on."
    if httpx.codes.is_redirect(fault.status):
        return "Redirects are not followed. Use the endpoint's final address as the base URL."
    if fault.status in NO_SUCH_ROUTE:
        others = " or ".join(f"--api {api}" for api in ROUTES if api != endpoint.api)
        return (
            f"If the server has no /{ROUTES[endpoint.api]}, try {others}. Otherwise check the "
            "model's name and the base URL, which mostly ends in /v1."
        )
    return {
        403: f"Check that the key in {key} may use this model.",
        429: "Wait and try again, or check the account's quota.",
    }.get(fault.status, "Check the endpoint and its own log.")
