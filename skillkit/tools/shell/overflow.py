"""Hold output that is too long for the model, and save it in the sandbox to be searched."""

import itertools
from collections.abc import Iterator
from contextlib import closing, suppress
from tempfile import SpooledTemporaryFile

from skillkit.sandbox import Sandbox
from skillkit.sandbox.capture import capture
from skillkit.tools.excerpt import Excerpt

FILE_CAP = 16_000_000
ALL_FILES_CAP = 128_000_000
BLOCK = 256 * 1024
MAX_PATH_LENGTH = 1000


class OutputBuffer:
    """A buffer holds unreported output: both its ends, and its first `FILE_CAP` bytes."""

    def __init__(self, ceiling: int) -> None:
        self.excerpt = Excerpt(ceiling)
        self.size = 0
        self.complete = True
        self._spool = SpooledTemporaryFile(BLOCK, buffering=0)  # noqa: SIM115

    def add(self, text: str) -> None:
        self.excerpt.add(text)
        if self.complete and not self._spool.closed:
            data = text.encode()
            written = 0
            with suppress(OSError):  # A full disk only shortens what can be searched.
                written = self._spool.write(data[: FILE_CAP - self.size])
            self.size += written
            self.complete = written == len(data)

    def blocks(self) -> Iterator[bytes]:
        self._spool.seek(0)
        while block := self._spool.read(BLOCK):
            yield block

    def close(self) -> None:
        self._spool.close()


class OverflowFiles:
    """Saves cut output as files in one sandbox. The oldest make way for the newest."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._numbers = itertools.count(1)
        self._sizes: dict[str, int] = {}

    async def fit(self, backlog: OutputBuffer, limit: int) -> str:
        """Close `backlog`, and return `limit` characters of it, saying where the rest is."""
        with closing(backlog):
            if backlog.excerpt.length <= limit:
                return str(backlog.excerpt)
            path = await self._save(backlog)
        if not path:
            advice = "they could not be saved"
        elif backlog.complete:
            advice = f"the whole output is in {path}"
        else:
            advice = f"the output's first {backlog.size} bytes are in {path}"
        return backlog.excerpt.within(limit, advice)

    async def _save(self, backlog: OutputBuffer) -> str | None:
        # A command does the writing, so that the host follows no link that the sandbox made.
        file = f'"${{TMPDIR:-/tmp}}/skillkit-output-{next(self._numbers)}.txt"'
        stale = " ".join(self._make_room(backlog.size))
        self._sizes[file] = backlog.size
        command = f"rm -f {file} {stale}; cat > {file} && printf %s {file}"
        saved = await capture(self._sandbox, command, limit=MAX_PATH_LENGTH, stdin=backlog.blocks())
        return saved.stdout.decode(errors="replace") if saved.exit_code == 0 else None

    def _make_room(self, size: int) -> Iterator[str]:
        excess = sum(self._sizes.values()) + size - ALL_FILES_CAP
        while excess > 0 and self._sizes:
            oldest = next(iter(self._sizes))
            excess -= self._sizes.pop(oldest)
            yield oldest
