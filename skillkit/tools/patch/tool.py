"""Define the `apply_patch` tool, which edits files in the sandbox."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pydantic import AliasChoices, Field

from skillkit.model.items import ToolCall
from skillkit.sandbox import Sandbox
from skillkit.tools.approvals import ApprovalRequest, Supervised
from skillkit.tools.events import FileChange, PatchApplied
from skillkit.tools.patch.files import PatchedFiles
from skillkit.tools.patch.parser import PatchError, Section, parse
from skillkit.tools.protocol import Arguments, Emit, FunctionTool, ToolError

DESCRIPTION = """\
Edit files. The patch applies whole or not at all:
*** Begin Patch
*** Add File: path
+each line
*** Delete File: path
*** Update File: path
*** Move to: optional new path
@@ optional line above the change, such as its def
 context
-old
+new
*** End Patch
Start each change with @@, and give enough context lines to fit one place."""


class PatchArguments(Arguments):
    # OpenAI's models know the argument as `input`, and others tend to guess `patch`.
    input: str = Field(validation_alias=AliasChoices("input", "patch"))


class ApplyPatchTool(FunctionTool[PatchArguments], Supervised):
    name = "apply_patch"
    description = DESCRIPTION
    arguments = PatchArguments

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._patching = asyncio.Lock()  # Patches sent together may touch the same file.

    def approval_request(self, call: ToolCall) -> ApprovalRequest:
        """Ask with the kind "tool", so that no shell command can pass for a patch."""
        patch = PatchArguments.of(call).input
        with _as_tool_error():
            parse(patch)
        return ApprovalRequest("tool", f"{self.name}\n{patch.strip()}")

    async def run(self, arguments: PatchArguments, call_id: str, emit: Emit) -> str:
        with _as_tool_error():
            sections = parse(arguments.input)
            async with self._patching:
                files = await PatchedFiles.read(self._sandbox, sections)
                await asyncio.to_thread(_apply_all, files, sections)
                await files.write()
        changes = tuple(map(_change, sections))
        await emit(PatchApplied(call_id=call_id, changes=changes))
        return "\n".join(map(str, changes))


def _apply_all(files: PatchedFiles, sections: Sequence[Section]) -> None:
    for section in sections:
        try:
            files.apply(section)
        except PatchError as error:
            raise PatchError(f"{section.path}: {error}") from None


def _change(section: Section) -> FileChange:
    hunks = ("\n".join(map("".join, hunk.lines)) for hunk in section.hunks)
    return FileChange(
        path=section.path, kind=section.kind, moved_to=section.move_to, diff="\n@@\n".join(hunks)
    )


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except PatchError as error:
        raise ToolError(f"{error}. No file was changed.") from error
