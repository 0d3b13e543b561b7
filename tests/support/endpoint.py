"""A real HTTP server that speaks all three APIs for a scripted model."""

import itertools
import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from skillkit.model import Request, items
from skillkit.model.demo_script import follow_skill
from tests.support import apis

USAGE = {
    "input_tokens": 100,
    "input_tokens_details": {"cached_tokens": 40},
    "output_tokens": 10,
    "total_tokens": 110,
}
_APIS = {
    "/v1/responses": ("responses", lambda body: body),
    "/v1/chat/completions": ("chat", apis.from_chat),
    "/v1/messages": ("messages", apis.from_messages),
}
_call_numbers = itertools.count()


def shell(command, **arguments):
    return call("shell", command=command, **arguments)


def call(tool, /, **arguments):
    return items.function_call(f"call_{next(_call_numbers)}", tool, arguments)


def say(text):
    return items.assistant_message(text)


def outputs(history):
    return [item["output"] for item in history if item["type"] == "function_call_output"]


def demo_script(body):
    """Play a model that follows the first skill in its catalog."""
    return follow_skill(Request(instructions="", tools=[], input=body["input"], cache_key=""))


@dataclass
class Raw:
    """A reply given byte for byte."""

    body: str
    status: int = 200
    headers: dict = field(default_factory=lambda: {"Content-Type": "text/event-stream"})


def sse(*events):
    return Raw("".join(f"data: {json.dumps(event)}\n\n" for event in events))


def as_json(value, status=200, **headers):
    return Raw(json.dumps(value), status, {"Content-Type": "application/json", **headers})


def streamed(output, usage=USAGE, *, api="responses", cut=False):
    """`cut` ends the reply as one that has run out of tokens."""
    if api == "chat":
        return Raw(apis.framed(apis.chat_events(output, usage, cut=cut)) + "data: [DONE]\n\n")
    if api == "messages":
        return Raw(apis.framed(apis.messages_events(output, usage, cut=cut)))
    events = []
    for item in output:
        if "phase" in item:
            events.append({"type": "response.output_item.added", "item": item | {"content": []}})
        if text := items.text_of(item):
            events.append({"type": "response.output_text.delta", "delta": text})
        events.append({"type": "response.output_item.done", "item": item})
    response = {"id": "resp", "status": "completed", "output": output, "usage": usage}
    if cut:
        response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return sse(*events, {"type": f"response.{response['status']}", "response": response})


class ScriptedEndpoint(ThreadingHTTPServer):
    """Gives the scripted replies in turn, and keeps every request's body and headers.

    A reply is a list of items, a `Raw`, or a function from the request's body to either.
    The last one is repeated. `requests` and those functions get every API's request in the
    Responses API's form, and `bodies` has each as it was sent.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.replies = [[say("Done.")]]
        self.routes = {"/v1/models": as_json({"data": [{"id": "scripted"}]})}
        self.requests = []
        self.bodies = []
        self.headers = []
        self.paths = []
        self.authorization = None

    def script(self, *replies):
        self.replies = list(replies)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # A client may leave at any time.
            super().handle()

    def do_GET(self):
        self._answer(self._route(), None)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.authorization = self.headers["Authorization"]
        self.server.paths.append(self.path)
        route = self.path.partition("?")[0].replace("/v1beta/openai/", "/v1/")
        if route not in _APIS or route in self.server.routes:
            return self._answer(self._route(), body)
        api, as_responses = _APIS[route]
        self.server.bodies.append(body)
        self.server.requests.append(body := as_responses(body))
        self.server.headers.append(self.headers)
        replies = self.server.replies
        return self._answer(replies.pop(0) if len(replies) > 1 else replies[0], body, api)

    def _route(self):
        routes, missing = self.server.routes, Raw("not found", 404, {})
        return routes.get(self.path) or routes.get(self.path.partition("?")[0], missing)

    def _answer(self, reply, body, api="responses"):
        reply = reply(body) if callable(reply) else reply
        raw = reply if isinstance(reply, Raw) else streamed(reply, api=api)
        payload = raw.body.encode()
        self.send_response(raw.status)
        for name, value in {"Content-Length": len(payload), **raw.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(monkeypatch):
    """A scripted model, which the `skillkit` command is set up to use."""
    with ScriptedEndpoint() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("SKILLKIT_MODEL", "scripted")
        yield server
