"""The `view_image` tool, which shows the model a picture from the sandbox."""

import shlex

from skillkit.model.items import Item
from skillkit.sandbox import Sandbox
from skillkit.sandbox.capture import capture
from skillkit.tools.events import ImageViewed
from skillkit.tools.images import MAX_IMAGE_BYTES, data_url
from skillkit.tools.protocol import Arguments, Emit, FunctionTool, ToolError

LONGEST_PATH = 4096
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


class ViewImageTool(FunctionTool[ImageArguments]):
    name = "view_image"
    description = "Look at a PNG, JPEG, GIF or WebP file."
    arguments = ImageArguments

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    async def run(self, arguments: ImageArguments, call_id: str, emit: Emit) -> list[Item]:
        path = arguments.path
        if not 0 < len(path) <= LONGEST_PATH or "\0" in path:
            raise ToolError("give the path of an image file")
        data = await self._read(path)
        try:
            url = data_url(data)
        except ValueError as fault:
            raise ToolError(f"{path!r} {fault}; make a copy that can be viewed") from fault
        await emit(ImageViewed(call_id=call_id, path=path))
        return [{"type": "input_image", "image_url": url, "detail": "auto"}]

    async def _read(self, path: str) -> bytes:
        """The file, or enough of it to show that it is too large."""
        size = MAX_IMAGE_BYTES + 1
        command = READ.format(path=shlex.quote(path), size=size)
        data, exit_code = await capture(self._sandbox, command, limit=size)
        if exit_code != 0:
            raise ToolError(f"{path!r} {FAULTS.get(exit_code, 'cannot be read')}")
        return data
