"""The container in which a model's commands run. See docs/sandbox.md."""

from skillkit.sandbox.backends import BACKENDS, open_sandbox
from skillkit.sandbox.interface import WORKSPACE, Mount, Output, Process, Sandbox, SandboxSpec
from skillkit.sandbox.workspace import Changes, Snapshot, changes, check_workspace, snapshot

__all__ = [
    "BACKENDS",
    "WORKSPACE",
    "Changes",
    "Mount",
    "Output",
    "Process",
    "Sandbox",
    "SandboxSpec",
    "Snapshot",
    "changes",
    "check_workspace",
    "open_sandbox",
    "snapshot",
]
