"""Read a patch's files from the sandbox, change them in memory, and write them back."""

import asyncio
import json
import shlex
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import Base64Bytes, BaseModel, ConfigDict, ValidationError

from skillkit.sandbox import Sandbox
from skillkit.sandbox.capture import capture
from skillkit.tools.patch.parser import PatchError, Section
from skillkit.tools.patch.update import apply_hunks
from skillkit.tools.protocol import ToolError

MAX_BYTES = 10_000_000
"""The files that one patch updates may hold this much together."""


class _FileState(BaseModel):
    """The sandbox describes a path with this. `stamp` is None if there is no such file."""

    model_config = ConfigDict(defer_build=True)

    real_path: str
    is_link: bool
    stamp: str | None
    mode: int | None = None
    content: Base64Bytes = b""


class _Reply(BaseModel):
    model_config = ConfigDict(defer_build=True)

    files: dict[str, _FileState] = {}
    error: str | None = None


@dataclass
class _PendingFile:
    """What a file will hold. `content` is None if the file will not exist."""

    path: str
    content: bytes | None
    mode: int | None


class PatchedFiles:
    """Applies sections in memory. Later ones see earlier changes, under any name of a file."""

    def __init__(self, sandbox: Sandbox, found: Mapping[str, _FileState]) -> None:
        self._sandbox = sandbox
        self._found = found
        self._pending: dict[str, _PendingFile] = {}

    @classmethod
    async def read(cls, sandbox: Sandbox, sections: Sequence[Section]) -> Self:
        paths = {path: False for each in sections for path in (each.path, each.move_to) if path}
        paths |= {each.path: True for each in sections if each.kind == "update"}
        found = await _ask(sandbox, {"paths": paths, "room": MAX_BYTES})
        if found.keys() != paths.keys():
            raise PatchError("the sandbox did not describe the files")
        return cls(sandbox, found)

    def apply(self, section: Section) -> None:
        """Make one section's change, in memory only."""
        file = self._file(section.path)
        if section.kind == "add":
            lines = (f"{line.text}\n" for line in section.hunks[0].lines)
            self._create(file, "".join(lines).encode())
            return
        if file.content is None:
            raise PatchError("there is no such file. Check the path, or use '*** Add File: '")
        if section.kind == "update" and section.hunks:
            file.content = apply_hunks(file.content, section.hunks)
        destination = self._file(section.move_to) if section.move_to else file
        if destination is file and section.kind == "update":
            return
        if self._found[section.path].is_link:
            raise PatchError("it is a symbolic link; use rm or mv")
        if destination is not file:
            self._create(destination, file.content)
            destination.mode = file.mode
        file.content = None

    async def write(self) -> None:
        changes = [
            {
                "path": file.path,
                "real_path": real_path,
                "stamp": self._found[file.path].stamp,
                "mode": file.mode,
                "content": None if file.content is None else b64encode(file.content).decode(),
            }
            for real_path, file in self._pending.items()
        ]
        writing = asyncio.create_task(_ask(self._sandbox, {"changes": changes}))
        try:
            await asyncio.shield(writing)
        except asyncio.CancelledError:
            # Killing the command could leave half a patch, so an interruption waits for it.
            await asyncio.gather(writing, return_exceptions=True)
            raise

    def _file(self, path: str) -> _PendingFile:
        found = self._found[path]
        content = None if found.stamp is None else found.content
        return self._pending.setdefault(found.real_path, _PendingFile(path, content, found.mode))

    @staticmethod
    def _create(file: _PendingFile, content: bytes) -> None:
        if file.content is not None:
            raise PatchError(
                f"{file.path} already exists. Update it or, to replace it, put "
                "'*** Delete File: ' for it earlier in the patch"
            )
        file.content = content


async def _ask(sandbox: Sandbox, request: Mapping[str, object]) -> dict[str, _FileState]:
    script = Path(__file__).with_name("sandbox_script.py").read_text(encoding="utf-8")
    # -I and -S keep the project's own modules and packages out of the script.
    python = '"$(command -v skillkit-python || echo python3)"'  # The project's may be too old.
    command = f"exec {python} -I -S -c {shlex.quote(script)}"
    stdin = [json.dumps(request).encode()]
    stdout, _ = await capture(sandbox, command, limit=2 * MAX_BYTES, stdin=stdin)
    try:
        reply = _Reply.model_validate_json(stdout)
    except ValidationError as error:
        raise ToolError(
            "the sandbox's python3 did not finish the patch. Check the files, and edit them "
            "with the shell"
        ) from error
    if reply.error is not None:
        raise PatchError(reply.error)
    return reply.files
