"""The loop beside Codex, on an instant scripted model: python -m tests.benchmarks.loop

Both agents are sandboxed and have no skills. A step is timed by the model's side, from a reply
that asks for one `echo` to the next request, so it includes HTTP, the saving of the thread and the
terminal's lines. The first request is timed from the start of the process, as the best of seven.
The three APIs take turns, and each one's figures come from the best of its three long runs.
The libraries' share is a process that only imports those on the way to a first request.

The goals lie beyond the targets: they are reported, but only a target fails the run.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from socketserver import ThreadingMixIn

from tests.benchmarks import codex
from tests.benchmarks.harness import offline, report, run
from tests.support.apis import APIS
from tests.support.command import SKILLKIT
from tests.support.endpoint import USAGE, call, say, sse, streamed

LIBRARIES = (
    "import asyncio, sqlite3, anyio, click, httpcore, httpx, httpx_sse, pydantic;"
    "pydantic.create_model('Model', field=int); anyio.run(anyio.sleep, 0); os._exit(0)"
)
# As the command line starts: without the collector, and without httpx's own command line.
QUICKLY = "import gc, os, sys; gc.disable(); sys.modules['httpx._main'] = None;"


class Meter(ThreadingMixIn, HTTPServer):
    """Asks for `steps` commands, and times the agent between each reply and its next request."""

    daemon_threads = True

    def __init__(self, steps, tool, argument, api="responses"):
        super().__init__(("127.0.0.1", 0), Handler)
        self.api = api
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.commands = [call(tool, **{argument: "echo $((6*7))done"}) for _ in range(steps)]
        self.waits, self.first, self.last = [], None, None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def watch(self, command, **options):
        steps, self.since = len(self.commands), time.perf_counter()
        subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, check=True, **options
        )
        self.shutdown()
        assert self.last.count(b"42done") == steps, "not every command was run"
        return self

    def step(self, start=0, stop=None):
        return statistics.median(self.waits[1:][start:stop])

    def growth(self):
        return self.step(490) / self.step(0, 20)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        meter = self.server
        meter.last = self.rfile.read(int(self.headers["Content-Length"]))
        meter.waits.append(time.perf_counter() - meter.since)
        meter.first = meter.first or meter.last
        item = meter.commands.pop() if meter.commands else say("Done.")
        body = reply(item, meter.api).body.encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        meter.since = time.perf_counter()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def reply(item, api):
    if api != "responses":
        return streamed([item], api=api)
    return sse(
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "scripted", "usage": USAGE}},
    )


def measure(program, home, work):
    def ours(steps, api="responses"):
        meter = Meter(steps, "shell", "command", api)
        env = {"PATH": os.environ["PATH"], "HOME": home, "SKILLKIT_SANDBOX": "bubblewrap"}
        command = [SKILLKIT, "run", "--model", "scripted", "--base-url", meter.url]
        return meter.watch([*command, "--api", api, "go"], cwd=work, env=env)

    def theirs(steps):
        meter = Meter(steps, "exec_command", "cmd")
        command = [program, "exec", "-s", "workspace-write", "go"]
        return meter.watch(command, cwd=work, env=codex.environment(home, meter.url))

    def imports():
        return run(sys.executable, "-c", QUICKLY + LIBRARIES).seconds

    starts = [(ours(0).waits[0], theirs(0).waits[0], imports()) for _ in range(7)]
    start, their_start, libraries = map(min, zip(*starts, strict=True))
    runs = [ours(510, api) for _ in range(3) for api in APIS]
    long, *others = (min((r for r in runs if r.api == api), key=Meter.step) for api in APIS)
    peer = theirs(50)
    bare = statistics.median(run("bash", "-c", "true").seconds for _ in range(200))
    step = long.step(0, 50)
    print(f"step: {step * 1000:.1f} ms; Codex: {peer.step() * 1000:.0f} ms")
    print(f"first request: {start * 1000:.0f} ms; Codex: {their_start * 1000:.0f} ms")
    print(f"importing the libraries alone: {libraries * 1000:.0f} ms")
    print(f"`bash -c true`: {bare * 1000:.1f} ms")
    targets = [
        report("a step beside Codex's", step / peer.step(), "times", at_most=0.1),
        *(
            report(
                f"a step on {o.api} beside responses", o.step() / long.step(), "times", at_most=1.5
            )
            for o in others
        ),
        *(
            report(f"step 500 beside step 10, on {r.api}", r.growth(), "times", at_most=2)
            for r in (long, *others)
        ),
        report("first request beside Codex's", start / their_start, "times", at_most=1.5),
        report("first request", len(long.first) / 1000, "kB", at_most=6),
    ]
    report("goal: first request beside Codex's", start / their_start, "times", at_most=1)
    report("goal: a step beside `bash -c true`", step / bare, "times", at_most=3)
    return targets


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.exit(not all(measure(*sys.argv[1:])))
    with tempfile.TemporaryDirectory(dir=Path.home()) as folder:
        home, work = Path(folder, "home"), Path(folder, "work")
        home.mkdir()
        subprocess.run(["git", "init", "--quiet", work], check=True)
        again = [sys.executable, "-m", __spec__.name, codex.install(folder), home, work]
        sys.exit(subprocess.run(offline(*again), check=False).returncode)
