"""Notices in a transcript which skills an agent used."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from skillkit.agent.prompt.attachments import injected_name
from skillkit.evals.agents.protocol import Used
from skillkit.loader import LoadedSkill
from skillkit.model.items import OUTPUTS, Item

# A shorter line of a SKILL.md could turn up in a command's output by chance.
_DISTINCTIVE_CHARACTERS = 40


class UseDetector:
    """Reports each skill once. `roots` are the folders in which the agent finds the skills."""

    def __init__(self, skills: Iterable[LoadedSkill], roots: Sequence[str]) -> None:
        self._path = re.compile(rf"(?:{'|'.join(map(re.escape, roots))})/([\w-]+)")
        self._marks = {skill.name: _Marks.of(skill) for skill in skills}
        self.used: set[str] = set()

    def in_items(self, items: Iterable[Item]) -> list[Used]:
        """Return the skills that the prompt added, or whose files a call named or printed."""
        return self.named(name for item in items for name in self._shown_by(item))

    def named(self, names: Iterable[str | None]) -> list[Used]:
        """Return the new uses among `names`, of the skills that were given to the agent."""
        return self.record(name for name in names if name and name in self._marks)

    def record(self, names: Iterable[str]) -> list[Used]:
        """Return the uses that are new, whether or not their skills were given to the agent."""
        new = [name for name in dict.fromkeys(names) if name not in self.used]
        self.used.update(new)
        return [Used(name) for name in new]

    def _shown_by(self, item: Item) -> Sequence[str | None]:
        if item["type"] in OUTPUTS:
            text = json.dumps(item)
            shown = {n: marks for n, marks in self._marks.items() if marks.appear_in(text)}
            # A search that prints many descriptions is a look at the catalog, and uses none.
            return [name for name, marks in shown.items() if len(shown) == 1 or marks.body in text]
        if item["type"].endswith("_call"):
            return self._path.findall(json.dumps(item, ensure_ascii=False))
        return [injected_name(item)]


class _Marks(NamedTuple):
    """Lines of a SKILL.md, escaped as in JSON, which show that it was read by whatever path."""

    frontmatter: str
    body: str

    @classmethod
    def of(cls, skill: LoadedSkill) -> Self:
        frontmatter, _, body = skill.read_text().partition("\n---")
        longest = max(map(str.strip, frontmatter.splitlines()), key=len)
        distinctive = longest if len(longest) >= _DISTINCTIVE_CHARACTERS else ""
        first = body.strip().partition("\n")[0].strip()
        return cls(json.dumps(distinctive)[1:-1], json.dumps(first)[1:-1])

    def appear_in(self, text: str) -> bool:
        # The body alone shows nothing, since it may quote the very files that are given.
        return bool(self.frontmatter) and self.frontmatter in text
