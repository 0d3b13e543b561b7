"""Each framework on the light install, and the unstreamed replies that its client asks for."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from skillkit.environment.indexes.python import uv_settings
from skillkit.model import items
from tests.support.agents import run_isolated
from tests.support.command import CHECKOUT
from tests.support.endpoint import USAGE, as_json

# What docs/loading.md says to install besides each extra.
CLIENTS = {
    "openai-agents": [],
    "pydantic-ai": ["openai", "tiktoken"],
    "langchain": ["langchain-openai"],
}
NO_TRACING = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}
# Taken before the fixtures hide the user's home folder, which has the installers' settings.
USER_ENVIRONMENT = os.environ | uv_settings()


@dataclass(frozen=True)
class Framework:
    extra: str
    folder: Path

    @property
    def module(self):
        return self.extra.replace("-", "_")

    @property
    def python(self):
        return self.folder / "bin/python"

    def install(self):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.folder], check=True)
        wanted = [f"{CHECKOUT}/skillkit/light[{self.extra}]", *CLIENTS[self.extra]]
        install = [find_uv_bin(), "pip", "install", "--quiet", "--python", self.python]
        # uv would take its last build, since only the project file tells it of a change.
        install += ["--reinstall-package", "skillkit-toolchain"]
        install += ["--constraint", CHECKOUT / "constraints.txt"]
        subprocess.run([*install, *wanted], env=USER_ENVIRONMENT, check=True)

    def run(self, *arguments, endpoint, cwd):
        env = {"OPENAI_BASE_URL": endpoint.url, "OPENAI_API_KEY": "scripted", **NO_TRACING}
        env |= {name: os.environ[name] for name in ("SKILLKIT_HOME", "SKILLKIT_SYSTEM_CACHE")}
        env |= {"SKILLKIT_SANDBOX": "bubblewrap", "SKILLKIT_REGISTRY": endpoint.url}
        done = run_isolated(
            self.python,
            *arguments,
            port=endpoint.server_port,
            home=Path.home(),
            cwd=cwd,
            env=env,
            nesting=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done


def script(endpoint, *replies):
    """Script `endpoint`, which by itself only streams, to answer as each request asks."""

    def as_asked(reply):
        def answer(request):
            output = reply(request) if callable(reply) else reply
            body = endpoint.bodies[-1]
            if body.get("stream"):
                return output
            return as_json((_completion if "messages" in body else _response)(output))

        return answer

    endpoint.script(*map(as_asked, replies))


def _response(output):
    def whole(item):
        if item["type"] == "message":
            item = item | {"content": [part | {"annotations": []} for part in item["content"]]}
        return {"id": f"item_{os.urandom(8).hex()}", "status": "completed", **item}

    return {
        "id": f"resp_{os.urandom(8).hex()}",
        "object": "response",
        "created_at": 0,
        "model": "scripted",
        "status": "completed",
        "output": list(map(whole, output)),
        "usage": USAGE | {"output_tokens_details": {"reasoning_tokens": 0}},
    }


def _completion(output):
    calls = [
        {
            "id": call.call_id,
            "type": "function",
            "function": {"name": call.name, "arguments": call.arguments},
        }
        for call in items.tool_calls(output)
    ]
    text = "".join(map(items.text_of, output))
    message = {"role": "assistant", "content": text or None, "tool_calls": calls or None}
    reason = "tool_calls" if calls else "stop"
    return {
        "id": f"chat_{os.urandom(8).hex()}",
        "object": "chat.completion",
        "created": 0,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
    }
