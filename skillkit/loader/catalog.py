"""The part of a model's context that says which skills exist and where they are."""

import html
import os
import unicodedata
from collections.abc import Sequence
from pathlib import PurePosixPath

from skillkit.loader.skill import LoadedSkill

CONTAINER_ROOT = "/skills"

INSTRUCTIONS = """\
A skill is a folder of instructions and scripts for one kind of task. When a task fits the \
description of a skill below, read the file at its location before you start, and follow it. \
Relative paths in a skill start at that file's folder. Open its other files only when you need \
them, and run its scripts rather than rewriting them."""

# Control codes, invisible formatting and halves of surrogate pairs: text that a model would read
# but a person checking the description would not see.
_HIDDEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs"})
_JOINERS = "\u200c\u200d"  # Part of the spelling of Persian, Indic scripts and emoji.


def render_catalog(skills: Sequence[LoadedSkill], root: str | os.PathLike[str]) -> str:
    if not skills:
        return ""
    entries = "".join(
        "<skill>\n"
        f"<name>{_escaped(skill.name)}</name>\n"
        f"<description>{_escaped(_visible_line(skill.description))}</description>\n"
        f"<location>{_escaped(location(skill, root))}</location>\n"
        "</skill>\n"
        for skill in skills
    )
    return f"{INSTRUCTIONS}\n\n<available_skills>\n{entries}</available_skills>"


def location(skill: LoadedSkill, root: str | os.PathLike[str]) -> str:
    return str(PurePosixPath(root, skill.name, skill.skill_file))


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _visible_line(text: str) -> str:
    return "".join(
        character
        for character in " ".join(text.split())
        if character in _JOINERS or unicodedata.category(character) not in _HIDDEN_CATEGORIES
    )
