"""Which shell commands change the repository, and the sandbox in which they may."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from skillkit.sandbox import Sandbox
from skillkit.tools.approvals import Approvals


@dataclass(frozen=True, kw_only=True)
class GitAccess:
    """How the shell may run a command that changes the repository. Give none in read-only mode."""

    open: Callable[[], AbstractAsyncContextManager[Sandbox]]
    """Opens a sandbox from the run's spec with `commits=True`."""
    approvals: Approvals
    """The same that guards the tools."""
    allowed: bool = False
    """Whether the user gave standing consent, with --allow-commits."""
