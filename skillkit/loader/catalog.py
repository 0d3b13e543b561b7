"""The part of a model's context that says which skills exist and where they are."""

import html
import os
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from skillkit.loader.skill import LoadedSkill
from skillkit.text import BYTES_PER_TOKEN

CONTAINER_ROOT = "/skills"
SEARCH_TOOL = "search_skills"

INSTRUCTIONS = """\
A skill is a folder of instructions and scripts for one kind of task. When a task fits the \
description of a skill below, read the file at its location before you start, and follow it. \
Relative paths in a skill start at that file's folder. Open its other files only when you need \
them, and run its scripts rather than rewriting them."""
_SEARCH_INSTRUCTIONS = (
    "There are {count:,} skills, too many to list. Unless one below fits the task, look for one "
    f"with the {SEARCH_TOOL} tool before you start."
)

_USUAL_BUDGET = 2_000
# Less than 50 of the shortest entries take, so that a large library never costs more than those.
_PARTIAL_BUDGET = 1_000
_DESCRIPTION_LENGTH = 1_024  # The specification's limit.

# Control codes, invisible formatting and halves of surrogate pairs: text that a model would read
# but a person checking the description would not see.
_HIDDEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs"})
_JOINERS = "\u200c\u200d"  # Part of the spelling of Persian, Indic scripts and emoji.


def catalog_budget(window: int | None) -> int:
    """Return the tokens that a catalog may take of a context window, which may be unknown."""
    if window is None:
        return _USUAL_BUDGET
    return max(window // 50, min(window // 8, _USUAL_BUDGET))


def render_catalog(
    skills: Sequence[LoadedSkill], root: str | os.PathLike[str], budget: int | None = None
) -> str:
    if not skills:
        return ""
    if budget is None or fits(skills, budget):
        return f"{INSTRUCTIONS}\n\n{listing(skills, root)}"
    preface = f"{INSTRUCTIONS} {_SEARCH_INSTRUCTIONS.format(count=len(skills))}"
    shown = _how_many_fit(skills, root, preface, min(budget, _PARTIAL_BUDGET))
    return f"{preface}\n\n{listing(skills[:shown], root)}"


def fits(skills: Sequence[LoadedSkill], budget: int) -> bool:
    """Return whether the catalog fits, measured at the usual root so that all sandboxes agree."""
    return _how_many_fit(skills, CONTAINER_ROOT, INSTRUCTIONS, budget) == len(skills)


def listing(skills: Iterable[LoadedSkill], root: str | os.PathLike[str]) -> str:
    entries = "".join(_entry(skill, root) for skill in skills)
    return f"<available_skills>\n{entries}</available_skills>"


def location(skill: LoadedSkill, root: str | os.PathLike[str]) -> str:
    return str(PurePosixPath(root, skill.name, skill.skill_file))


def escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _how_many_fit(
    skills: Sequence[LoadedSkill], root: str | os.PathLike[str], preface: str, budget: int
) -> int:
    room = budget * BYTES_PER_TOKEN - len(f"{preface}\n\n{listing((), root)}".encode())
    for count, skill in enumerate(skills):
        room -= len(_entry(skill, root).encode(errors="replace"))
        if room < 0:
            return count
    return len(skills)


def _entry(skill: LoadedSkill, root: str | os.PathLike[str]) -> str:
    return entry(skill.name, skill.description, location(skill, root))


def entry(name: str, description: str, path: str) -> str:
    description = visible_line(description)
    if len(description) > _DESCRIPTION_LENGTH:
        description = f"{description[:_DESCRIPTION_LENGTH]}…"
    return (
        "<skill>\n"
        f"<name>{escaped(name)}</name>\n"
        f"<description>{escaped(description)}</description>\n"
        f"<location>{escaped(path)}</location>\n"
        "</skill>\n"
    )


def visible_line(text: str) -> str:
    return "".join(
        character
        for character in " ".join(text.split())
        if character in _JOINERS or unicodedata.category(character) not in _HIDDEN_CATEGORIES
    )
