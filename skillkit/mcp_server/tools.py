"""The tools, which work in any client. Their docstrings are what the model is told."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from mcp.server.mcpserver import Image
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

from skillkit.errors import SkillkitError
from skillkit.mcp_server.library import SKILL_FILE, Library, OfferedSkill, Page
from skillkit.search.ranking import MAX_QUERY_LENGTH

# Under what clients take from one call before they cut it short.
PART_CHARACTERS = 30_000
MAX_IMAGE_BYTES = 3_000_000
IMAGE_FORMATS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}

Query = Annotated[
    str, Field(min_length=1, max_length=MAX_QUERY_LENGTH, description="A task, or a name.")
]
Limit = Annotated[int, Field(ge=1, le=25, description="The most skills to give.")]
Cursor = Annotated[str | None, Field(max_length=100, description="The last reply's next_cursor.")]
Ref = Annotated[
    str, Field(max_length=300, description="Such as team/report, or team/report@3 for a version.")
]
FilePath = Annotated[str, Field(max_length=1024, description="Relative to the skill's folder.")]
Offset = Annotated[int, Field(ge=0, description="The character at which to go on reading.")]


class Summary(BaseModel):
    skill: str
    description: str


class Listing(BaseModel):
    skills: list[Summary]
    next_cursor: str | None


class Tools:
    def __init__(self, library: Library) -> None:
        self._library = library

    def search_skills(self, query: Query, limit: Limit = 10, cursor: Cursor = None) -> Listing:
        """Find skills for a task, best first."""
        with _as_tool_error():
            return _listing(self._library.page(query=query, limit=limit, cursor=cursor))

    def list_skills(self, limit: Limit = 25, cursor: Cursor = None) -> Listing:
        """List the skills, each with what it is for. There are more while next_cursor is set."""
        with _as_tool_error():
            return _listing(self._library.page(limit=limit, cursor=cursor))

    def read_skill(self, skill: Ref, offset: Offset = 0) -> str:
        """Read a skill's instructions and the list of its files. Do this before using it."""
        with _as_tool_error():
            return _part(_overview(self._library.open(skill)), offset)

    def read_skill_file(self, skill: Ref, path: FilePath, offset: Offset = 0) -> str | Image:
        """Read a text file or an image of a skill. Name the version that read_skill gave."""
        with _as_tool_error():
            offer = self._library.open(skill)
            file = offer.file(posixpath.normpath(path))
            data = b"".join(file.chunks())
        image_format = IMAGE_FORMATS.get(posixpath.splitext(file.path)[1].lower())
        if image_format and file.size <= MAX_IMAGE_BYTES:
            return Image(data=data, format=image_format)
        if b"\0" in data:
            return (
                f"{file.path} is a binary file of {file.size:,} bytes. "
                f"Programs can read it at {offer.skill.folder / file.path}"
            )
        return _part(data.decode("utf-8-sig", errors="replace"), offset)


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except SkillkitError as error:
        raise ToolError(str(error)) from error


def _listing(page: Page) -> Listing:
    skills = [
        Summary(skill=offer.full_name, description=offer.skill.description)
        for offer in page.offers
        if offer.skill.implicit
    ]
    return Listing(skills=skills, next_cursor=page.next_cursor)


def _overview(offer: OfferedSkill) -> str:
    lines = [
        f"Skill: {offer.version.pin}",
        f"Folder (run its scripts from here, but never write here): {offer.skill.folder}",
        *(f"Requires: {each.name} (read {each.id}@{each.version})" for each in offer.requires),
        *(f"Warning: {warning}" for warning in offer.warnings),
        "",
        offer.skill.read_text().rstrip(),
    ]
    if others := [file for path, file in offer.files().items() if path != SKILL_FILE]:
        lines += ["", "Other files, for read_skill_file:"]
        lines += [f"- {file.path} ({file.size:,} bytes)" for file in others]
    return "\n".join(lines)


def _part(text: str, offset: int) -> str:
    if offset > len(text):
        raise ToolError(f"offset {offset} is past the end: there are {len(text)} characters")
    end = offset + PART_CHARACTERS
    if end >= len(text):
        return text[offset:]
    return f"{text[offset:end]}\n[{len(text) - end:,} characters remain. Go on with offset={end}.]"
