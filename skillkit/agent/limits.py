"""How far one turn may go."""

from dataclasses import dataclass

from skillkit.agent.events import Ending
from skillkit.model import Usage


@dataclass(frozen=True, kw_only=True)
class RunLimits:
    """Steps and tokens are checked after each step. Time also cuts a step short."""

    steps: int = 2000
    tokens: int | None = None
    seconds: float | None = None

    def reached(self, steps: int, usage: Usage) -> Ending | None:
        if steps >= self.steps:
            return "step_limit"
        if self.tokens is not None and usage.total_tokens >= self.tokens:
            return "token_limit"
        return None
