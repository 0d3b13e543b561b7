"""Starts OpenAI's Codex CLI, and reads the events of `codex exec --json`."""

import json
import re
from collections.abc import Iterator
from typing import Any

from skillkit.evals.agents.program import Answered, Connection, Failed, Launch, Program, Reading
from skillkit.model import items
from skillkit.sandbox.layout import HOME

_HOME = f"{HOME}/.codex"
_OWN_SKILL = re.compile(r"/skills/\.system/([\w-]{1,64})/")
_FEATURES_OFF = (
    *("plugins", "apps", "remote_plugin", "daemon_auto_start", "image_generation"),
    *("enable_request_compression", "unbounded_connection_retries"),
)


def _launch(connection: Connection) -> Launch:
    provider = {
        "name": "skillkit",
        "base_url": f"{connection.url}/v1",
        "wire_api": "responses",
        "experimental_bearer_token": connection.key,
        "request_max_retries": connection.retries,
        "stream_max_retries": connection.retries,
    }
    settings = {
        "model": connection.model,
        "model_reasoning_effort": connection.reasoning_effort,
        "model_context_window": connection.context_window,
        "model_provider": "skillkit",
        **{f"model_providers.skillkit.{name}": value for name, value in provider.items()},
        **{f"features.{name}": False for name in _FEATURES_OFF},
        "web_search": "disabled",
        "check_for_update_on_startup": False,
        "analytics.enabled": False,
        # A login shell would reset PATH, and a variable named like a key would be dropped.
        "allow_login_shell": False,
        "shell_environment_policy.ignore_default_excludes": True,
    }
    flags = [
        f"--config={name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in settings.items()
        if value is not None
    ]
    unconfined = "--dangerously-bypass-approvals-and-sandbox"  # It is in skillkit's sandbox.
    arguments = ["exec", "--json", "--skip-git-repo-check", unconfined, *flags, "-"]
    return Launch(arguments, {"CODEX_HOME": _HOME})


def _read(event: dict[str, Any]) -> Iterator[Reading]:
    match event:
        case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
            yield items.assistant_message(text)
        case {"type": str(stage), "item": {"id": str(call_id)}}:
            yield from _action(call_id, event["item"], is_done=stage == "item.completed")
        case {"type": "turn.completed"}:
            yield Answered()
        case {"type": "turn.failed", "error": {"message": str(reason)}}:
            yield Failed(reason)


def _action(call_id: str, item: dict[str, Any], *, is_done: bool) -> Iterator[Reading]:
    match item:
        case {"type": "command_execution", "command": str(command)}:
            yield items.function_call(call_id, "shell", {"command": command})
            output = f"Exit code: {item.get('exit_code')}\n{item.get('aggregated_output', '')}"
        case {"type": "file_change", "changes": changes}:
            yield items.function_call(call_id, "apply_patch", {"changes": changes})
            output = str(item.get("status"))
        case _:
            return
    if is_done:
        yield items.function_output(call_id, output)


CODEX = Program(
    name="codex",
    package="@openai/codex",
    native="codex*/vendor/*-linux-*/*/codex",
    helpers=["codex-code-mode-host"],
    api="responses",
    headers=[
        *("originator", "session-id", "thread-id", "openai-beta", "x-openai-subagent"),
        *("x-codex-*", "x-openai-internal-codex-*"),
    ],
    dispensable=["client_metadata", "x-client-request-id"],
    profile="openai",
    skills_folder=f"{_HOME}/skills",
    given_skill=re.compile(r'"<skill>\\n<name>([\w-]+)</name>'),
    own_skills=lambda call, _: _OWN_SKILL.findall(call["arguments"]),
    launch=_launch,
    read=_read,
)
