"""Starts Anthropic's Claude Code, and reads the events of `claude -p` as `stream-json`."""

import json
import re
from collections.abc import Iterator
from typing import Any

from skillkit.evals.agents.program import Answered, Connection, Failed, Launch, Program, Reading
from skillkit.loader import Skills
from skillkit.model import items
from skillkit.sandbox.layout import HOME

_HOME = f"{HOME}/.claude"
_CHOSEN_SKILL = re.compile(r'"skill": "/?([\w-]{1,64})"')
_MODEL_SIZES = ("HAIKU", "SONNET", "OPUS")


def _launch(connection: Connection) -> Launch:
    arguments = [
        *("--print", "--output-format=stream-json", "--verbose", f"--model={connection.model}"),
        "--dangerously-skip-permissions",  # It is in skillkit's sandbox.
        "--disallowed-tools=WebSearch",
        f"--settings={json.dumps({'skipWebFetchPreflight': True})}",
    ]
    if connection.reasoning_effort:
        arguments.append(f"--effort={connection.reasoning_effort}")
    environment = {
        "ANTHROPIC_BASE_URL": connection.url,
        "ANTHROPIC_AUTH_TOKEN": connection.key,
        **{f"ANTHROPIC_DEFAULT_{size}_MODEL": connection.model for size in _MODEL_SIZES},
        "CLAUDE_CONFIG_DIR": _HOME,
        "CLAUDE_ENV_FILE": connection.restore_script,  # A skill may call Anthropic itself.
        "CLAUDE_CODE_MAX_RETRIES": str(connection.retries),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
        "IS_SANDBOX": "1",  # In podman and docker the user may be root, with no capabilities.
    }
    return Launch(arguments, environment)


def _read(event: dict[str, Any]) -> Iterator[Reading]:
    match event:
        case {"type": "assistant" | "user" as role, "message": {"content": list(blocks)}}:
            yield from (item for block in blocks if (item := _item(role, block)))
        case {"type": "result", "is_error": False, "result": str(answer)}:
            yield Answered(answer)
        case {"type": "result"}:
            yield Failed(str(event.get("result") or event.get("errors") or event.get("subtype")))


def _item(role: str, block: object) -> items.Item | None:
    match block:
        case {"type": "text", "text": str(text)}:
            return items.message(role, text)
        case {"type": "tool_use", "id": str(call_id), "name": str(tool), "input": dict(given)}:
            return items.function_call(call_id, tool, given)
        case {"type": "tool_result", "tool_use_id": str(call_id), "content": str(text)}:
            return items.function_output(call_id, text)
        case {"type": "tool_result", "tool_use_id": str(call_id), "content": list(parts)}:
            texts = (
                part.get("text") or f"[{part.get('type')}]"
                for part in parts
                if isinstance(part, dict)
            )
            return items.function_output(call_id, "\n".join(map(str, texts)))
    return None


def _own_skills(call: items.Item, given: Skills) -> list[str]:
    names = _CHOSEN_SKILL.findall(call["arguments"]) if call["name"] == "Skill" else []
    return [name for name in names if name not in given]


CLAUDE = Program(
    name="claude",
    package="@anthropic-ai/claude-code",
    native="claude-code-linux-*/claude",
    api="messages",
    headers=["anthropic-beta", "x-app", "x-claude-code-*"],
    dispensable=["metadata", "x-stainless-*", "*-browser-access", "*/count_tokens"],
    profile="anthropic",
    skills_folder=f"{_HOME}/skills",
    given_skill=re.compile(r"Base directory for this skill: [\w/.]*/skills/([\w-]+)"),
    own_skills=_own_skills,
    launch=_launch,
    read=_read,
)
