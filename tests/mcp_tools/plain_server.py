"""A stdio server of the 2025 protocol with no SDK, so that it starts at once and can misbehave.

Its argument is JSON: `tools` (extra entries), `pid_file`, `wait_for` (a file), `stubborn`, `endless`.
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
    match method, params.get("name"):
        case "initialize", _:
            return {
                "result": {
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {"listChanged": True}},
                    "serverInfo": {"name": "plain", "version": "1"},
                }
            }
        case "tools/list", _ if options.get("endless"):
            return {"result": {"tools": tools * 20, "nextCursor": "more"}}
        case "tools/list", _ if "cursor" in params:
            return {"result": {"tools": tools[2:]}}
        case "tools/list", _:
            return {"result": {"tools": tools[:2], "nextCursor": "rest"}}
        case "tools/call", "reply":
            print("x" * 200_000, file=sys.stderr)
            return {"result": params["arguments"]}
        case "tools/call", "crash":
            with Path(params["arguments"]["tally"]).open("a") as tally:
                tally.write("x")
            sys.exit(f"bad key {os.environ.get('API_KEY')}")
        case "tools/call", "silence":
            return None
        case "tools/call", "refuse":
            return {"error": {"code": -32602, "message": "not today"}}
        case "tools/call", "rename":
            tools[4]["name"] = "renamed"
            send(method="notifications/tools/list_changed")
            return {"result": {"content": []}}
        case "tools/call", name:
            return {"result": {"content": [{"type": "text", "text": f"I am {name}"}]}}
    return {"error": {"code": -32601, "message": "no such method"}}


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
