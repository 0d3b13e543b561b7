"""Let the model find a skill when there are too many for the catalog."""

import asyncio

from pydantic import Field

from skillkit.loader import Skills
from skillkit.loader.catalog import SEARCH_TOOL, listing
from skillkit.tools.events import SkillsSearched
from skillkit.tools.protocol import Arguments, Emit, FunctionTool

PAGE_SIZE = 8


class SearchArguments(Arguments):
    query: str = Field(description="A few words about the task, or a skill's name.")
    page: int = Field(default=1, ge=1)


class SkillSearchTool(FunctionTool[SearchArguments]):
    name = SEARCH_TOOL
    description = "Find skills for a task, best first. Read a skill's file before you use it."
    arguments = SearchArguments

    def __init__(self, skills: Skills, root: str) -> None:
        self._skills = skills
        self._root = root

    async def run(self, arguments: SearchArguments, call_id: str, emit: Emit) -> str:
        matches = await asyncio.to_thread(self._skills.search, arguments.query)
        start = (arguments.page - 1) * PAGE_SIZE
        shown = matches[start : start + PAGE_SIZE]
        found = [skill.name for skill in shown]
        await emit(SkillsSearched(call_id=call_id, query=arguments.query, found=found))
        if not matches:
            return "No skill matches. Try other words, or go on without one."
        if not shown:
            return f"There are only {len(matches):,} matches, {PAGE_SIZE} to a page."
        end = start + len(shown)
        more = f" For more, ask for page {arguments.page + 1}." if end < len(matches) else ""
        heading = f"Matches {start + 1} to {end} of {len(matches):,}.{more}"
        return f"{heading}\n{listing(shown, self._root)}"
