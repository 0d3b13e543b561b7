"""Define the `view_image` tool, which shows the model a picture from the sandbox."""

import asyncio
import shlex

from pydantic import Field

from skillkit.model.items import Item
from skillkit.sandbox import Sandbox
from skillkit.sandbox.capture import capture
from skillkit.tools.events import ImageViewed
from skillkit.tools.images.scaling import MAX_FILE_BYTES, image_content
from skillkit.tools.protocol import Arguments, Emit, FunctionTool, ToolError

MAX_PATH_LENGTH = 4096
HOW_TO_GO_ON = "Call view_image again with part={part}."
# A command does the reading, so that the model sees only what its commands could.
READ = """\
[ -e {path} ] || exit 100
[ -f {path} ] || exit 101
[ -r {path} ] || exit 102
exec head -c {size} < {path}"""
FAULTS: dict[int | None, str] = {
    None: "was not read in time",
    100: "does not exist",
    101: "is not a file",
    102: "cannot be read: permission denied",
}


class ImageArguments(Arguments):
    path: str
    part: int = Field(default=1, ge=1, description="Where to go on in a long image.")


class ViewImageTool(FunctionTool[ImageArguments]):
    name = "view_image"
    description = "Look at a PNG, JPEG, GIF or WebP file."
    arguments = ImageArguments

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    async def run(self, arguments: ImageArguments, call_id: str, emit: Emit) -> list[Item]:
        path = arguments.path
        if not 0 < len(path) <= MAX_PATH_LENGTH or "\0" in path:
            raise ToolError("give the path of an image file")
        data = await self._read(path)
        try:
            content = await asyncio.to_thread(
                image_content, data, first_part=arguments.part, how_to_go_on=HOW_TO_GO_ON
            )
        except ValueError as fault:
            raise ToolError(f"{path!r} {fault}; make a copy that can be viewed") from fault
        await emit(ImageViewed(call_id=call_id, path=path))
        return content

    async def _read(self, path: str) -> bytes:
        """Return the file's content, or enough of it to show that it is too large."""
        size = MAX_FILE_BYTES + 1
        command = READ.format(path=shlex.quote(path), size=size)
        data, exit_code = await capture(self._sandbox, command, limit=size)
        if exit_code != 0:
            raise ToolError(f"{path!r} {FAULTS.get(exit_code, 'cannot be read')}")
        return data
