"""A stdio server of the 2025 protocol with no SDK, so that it starts at once and can misbehave.

Its argument is JSON: `tools` (extra ones), `pid_file`, `wait_for` (a file), `stubborn`, `endless`.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

options = json.loads(sys.argv[1])
tools = [
    {"name": name, "inputSchema": {"type": "object"}}
    for name in ("reply", "crash", "silence", "refuse", "rename")
] + options.get("tools", [])


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def answer(method, params):
    match method:
        case "initialize":
            return {
                "result": {
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {"listChanged": True}},
                    "serverInfo": {"name": "plain", "version": "1"},
                }
            }
        case "tools/list" if options.get("endless"):
            return {"result": {"tools": tools * 20, "nextCursor": "more"}}
        case "tools/list" if "cursor" in params:
            return {"result": {"tools": tools[2:]}}
        case "tools/list":
            return {"result": {"tools": tools[:2], "nextCursor": "rest"}}
        case "tools/call":
            return call(params["name"], params["arguments"])
    return {"error": {"code": -32601, "message": "no such method"}}


def call(name, arguments):
    match name:
        case "reply":
            print("x" * 200_000, file=sys.stderr)
            return {"result": arguments}
        case "crash":
            with Path(arguments["tally"]).open("a") as tally:
                tally.write("x")
            sys.exit(f"bad key {os.environ.get('API_KEY')}")
        case "silence":
            return None
        case "refuse":
            return {"error": {"code": -32602, "message": "not today"}}
        case "rename":
            tools[4]["name"] = "renamed"
            send(method="notifications/tools/list_changed")
            return {"result": {"content": []}}
    return {"result": {"content": [{"type": "text", "text": f"I am {name}"}]}}


if options.get("stubborn"):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if "pid_file" in options:
    Path(options["pid_file"]).write_text(str(os.getpid()))
while not Path(options.get("wait_for", "/")).exists():
    time.sleep(0.01)
print("A banner that is not JSON", flush=True)
for request in map(json.loads, sys.stdin):
    if "id" in request and (reply := answer(request["method"], request.get("params") or {})):
        send(id=request["id"], **reply)
if options.get("stubborn"):
    time.sleep(120)
