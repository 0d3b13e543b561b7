"""Names for the model: `mcp__server__tool`, within what every endpoint accepts."""

import hashlib
import json
import re

from skillkit.tools.approvals import MCP_PREFIX

MAX_LENGTH = 64
_SERVER_LENGTH = 20
_FOREIGN = re.compile(r"[^A-Za-z0-9_-]")
_ARGUMENT = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def tool_name(server: str, tool: str) -> str:
    """Depends on no other tool, so a name means the same after a list changes or a resume."""
    name = f"{MCP_PREFIX}{server}__{tool}"
    ambiguous = "__" in f"{server}_"
    if len(name) <= MAX_LENGTH and not ambiguous and not _FOREIGN.search(name):
        return name
    return _cleaned(f"{MCP_PREFIX}{server[:_SERVER_LENGTH]}__{tool}", [server, tool])


def argument_name(name: str) -> str:
    """Return `name`, or a stand-in for one such as `$filter`, which Anthropic's API refuses."""
    return name if _ARGUMENT.fullmatch(name) else _cleaned(name, [name])


def _cleaned(readable: str, identity: list[str]) -> str:
    suffix = "_" + hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:8]
    return _FOREIGN.sub("_", readable)[: MAX_LENGTH - len(suffix)] + suffix
