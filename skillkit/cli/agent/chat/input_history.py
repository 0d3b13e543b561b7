"""What the user has entered, in this chat and earlier ones."""

import os

from prompt_toolkit.history import FileHistory

from skillkit.config import data_dir


def private_history() -> FileHistory:
    path = data_dir() / "chat-history"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    return _History(path)


class _History(FileHistory):
    def store_string(self, string: str) -> None:
        super().store_string(string.encode(errors="replace").decode())
