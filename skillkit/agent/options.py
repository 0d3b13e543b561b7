"""Defines the options and limits of an agent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from skillkit.agent.events import Ending
from skillkit.config import McpServer
from skillkit.model import Usage
from skillkit.model.items import Item
from skillkit.tools.approvals import ApprovalMode


@dataclass(frozen=True, kw_only=True)
class RunLimits:
    """The limits of a turn. Steps and tokens are checked after each step; time cuts one short."""

    steps: int = 2000
    tokens: int | None = None
    seconds: float | None = None

    def reached(self, steps: int, usage: Usage) -> Ending | None:
        if steps >= self.steps:
            return "step_limit"
        if self.tokens is not None and usage.total_tokens >= self.tokens:
            return "token_limit"
        return None


@dataclass(frozen=True, kw_only=True)
class AgentOptions:
    """How the loop behaves. docs/agent.md lists the flags and settings that set each."""

    limits: RunLimits = field(default_factory=RunLimits)
    approval: ApprovalMode = "never"
    instructions: str | None = None
    """These replace the built-in instructions."""
    developer_instructions: str | None = None
    agents_md: bool = True
    """Whether AGENTS.md files, the user's own included, go into the prompt."""
    project_doc_fallbacks: Sequence[str] = ()
    examples: Sequence[Item] = ()
    """Worked examples, which go between the opening context and the first prompt."""
    context_window: int | None = None
    compact_at: int | None = None
    auto_compact: bool = True
    """Without it, a conversation that outgrows the window raises `ContextOverflowError`."""
    server_compaction: bool = False
    native_shell: bool = False
    web_search: bool = False
    hosted: bool = False
    """Whether the user is on another machine. Then the prompt has no approvals or host paths, and
    the only built-in tools are `view_image` and the search of a large catalog."""
    mcp_servers: Mapping[str, McpServer] = field(default_factory=dict)
