"""A private llama.cpp server."""

import os
from contextlib import contextmanager
from pathlib import Path

from tests.live import servers

VERSION = "9222"
WINDOW = 4096
# The model's own template has no place for tools.
TEMPLATE = Path(__file__).with_name("template.jinja")


def program():
    return servers.installed("llama.cpp", VERSION, "llama-server")


@contextmanager
def serve(home, weights, name, *, template=TEMPLATE):
    """Yield the server's address. It samples as the Modelfile tells Ollama to."""
    port = servers.free_port()
    url = f"http://127.0.0.1:{port}"
    command = [
        program(),
        *("--model", weights, "--alias", name, "--host", "127.0.0.1", "--port", str(port)),
        *("--jinja", "--chat-template-file", template, "--ctx-size", str(WINDOW)),
        *("--temp", "0", "--predict", "128", "--threads", "1", "--parallel", "1"),
    ]
    env = {"PATH": os.defpath, "HOME": str(home)}
    with servers.running(command, env=env, log=home / "llama.log", ready_url=f"{url}/health"):
        yield url
