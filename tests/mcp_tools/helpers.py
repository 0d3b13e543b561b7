import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import anyio

from skillkit.config import McpServer
from skillkit.model.items import ToolCall
from tests.support import mcp_server


def sdk_server(**settings):
    return McpServer(command=sys.executable, args=[mcp_server.__file__], **settings)


def plain_server(settings=None, **options):
    script = str(Path(__file__).with_name("plain_server.py"))
    arguments = [script, json.dumps(options, default=str)]
    return McpServer(command=sys.executable, args=arguments, **(settings or {}))


@contextmanager
def serving(port=0, script=mcp_server.__file__, arguments=()):
    with socket.create_server(("127.0.0.1", port)) as listener:
        port, descriptor = listener.getsockname()[1], listener.fileno()
        command = [sys.executable, script, str(descriptor), *arguments]
        process = subprocess.Popen(command, pass_fds=[descriptor])
    try:
        yield port
    finally:
        process.kill()
        process.wait()


def names(mcp):
    return [tool.name for tool in mcp.tools()]


async def call(mcp, tool, arguments=None, events=None):
    """The output that the model would be given. `arguments` may be the model's own text."""

    async def emit(event):
        if events is not None:
            events.append(event)

    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    [found] = [each for each in mcp.tools() if each.name == tool]
    return (await found.call(ToolCall("call_1", tool, text), emit))["output"]


async def until(condition):
    with anyio.fail_after(60):
        while not condition():
            await anyio.sleep(0.01)


def is_running(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True
