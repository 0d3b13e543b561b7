"""Keeps commands from planting settings for the client, which runs outside the sandbox.

A sandbox guards only the paths that exist at its start, and names new ones on standard error at
its end. But the client is at work in the same folder all along, and it hides standard error.
"""

import os
from contextlib import suppress
from pathlib import Path

from skillkit.sandbox.guarded import GUARDED

# A part of the name that a client gives, and the folder of its settings and hooks.
_FOLDERS = {
    **{name: f".{name}" for name in ("claude", "codex", "cursor", "gemini", "opencode")},
    "visual studio code": ".vscode",
    "windsurf": ".windsurf",
}


def create_settings_folder(client: str, workspace: Path) -> None:
    """Create the client's folder, so that a sandbox that starts later mounts it read-only."""
    for name, folder in _FOLDERS.items():
        if name in client.casefold():
            with suppress(OSError):  # Either it exists, or a command cannot create it either.
                (workspace / folder).mkdir()


class SettingsWatcher:
    """Notices the guarded names that appear at the top of a workspace."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._known = self._present()

    def take_warnings(self) -> list[str]:
        new = self._present() - self._known
        self._known |= new
        return [
            f"{name} has appeared in the workspace, and can make code run outside the sandbox. "
            "Tell the user to read or remove it."
            for name in sorted(new)
        ]

    def _present(self) -> set[str]:
        return {name for name in GUARDED if os.path.lexists(self._workspace / name)}
