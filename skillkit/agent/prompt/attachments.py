"""Builds what is attached to a user's message: the skills that it names as `$name`, and images."""

import re
from collections.abc import Iterable
from pathlib import Path

from skillkit.bundle.files.paths import normalise
from skillkit.bundle.names import MAX_NAME_LENGTH, continues_name
from skillkit.config import user_path
from skillkit.errors import SkillkitError
from skillkit.loader import LoadedSkill, Skills
from skillkit.loader.catalog import escaped, location
from skillkit.model.items import Item, message
from skillkit.tools.images.scaling import MAX_FILE_BYTES, image_content

MAX_CHARACTERS = 100_000

_FENCED_CODE = re.compile(r"^ {0,3}(```|~~~)[^`\n]*$.*?(?:^ {0,3}\1|\Z)", re.MULTILINE | re.DOTALL)
_MENTION = re.compile(r"(?<![\w\\$])\$(?=(\S{1,200}))", re.ASCII)
_OWN_TAG = re.compile(r"<(?=[\s/]*+skill(?![\w-]))", re.IGNORECASE)
_OPENING = re.compile(r"<skill>\n<name>([^\s<>]+)</name>\n")
_CLOSING = "\n</skill>"
_HOW_TO_GO_ON = "Say so, and ask the user for it if you need it."


def mentioned_skills(
    prompt: str, skills: Skills, root: str, history_items: Iterable[Item]
) -> list[Item]:
    """Return a message for each skill that `prompt` names, unless the history already has it."""
    mentions = dict.fromkeys(_MENTION.findall(normalise(_FENCED_CODE.sub("", prompt))))
    names = dict.fromkeys(_name_at_start(text, skills) for text in mentions)
    due = [skill_item(skills[name], root) for name in names if name]
    if not due:
        return []
    latest = {injected_name(item): item for item in history_items}
    return [item for item in due if latest.get(injected_name(item)) != item]


def _name_at_start(text: str, skills: Skills) -> str | None:
    """Return the longest name of a skill that `text` starts with. Chinese has no space after it."""
    for length in range(min(len(text), MAX_NAME_LENGTH), 0, -1):
        written = text[:length]
        if skills.get(written.lower()) and not continues_name(text[length:]):
            # $HOME and $PATH are variables, even if a skill is called that.
            return None if written.isascii() and written.isupper() else written.lower()
    return None


def skill_item(skill: LoadedSkill, root: str) -> Item:
    """Return the skill's SKILL.md as a message.

    It has three parts of text where a user's has one, so nothing typed can pass for it.
    """
    path = escaped(location(skill, root))
    text = skill.read_text().strip()
    if len(text) > MAX_CHARACTERS:
        text = f"{text[:MAX_CHARACTERS]}\n[Cut here. Read the rest in {path}]"
    opening = f"<skill>\n<name>{skill.name}</name>\n<path>{path}</path>\n"
    # Only the tag that would end the message is escaped: the skill's code must stay as written.
    return message("user", opening, _OWN_TAG.sub("&lt;", text), _CLOSING)


def injected_name(item: Item) -> str | None:
    """Return the name of the skill that `item` holds, if `skill_item` made it."""
    match item:
        case {"role": "user", "content": [{"text": str(opening)}, _, {"text": closing}]}:
            named = _OPENING.match(opening)
            return named[1] if named and closing == _CLOSING else None
    return None


def attach_image(path: Path) -> list[Item]:
    """Return the content parts that show the image in a message. Scaling a large one blocks."""
    try:
        with user_path(path).open("rb") as file:
            return image_content(file.read(MAX_FILE_BYTES + 1), how_to_go_on=_HOW_TO_GO_ON)
    except OSError as error:
        raise SkillkitError(
            f"cannot read the image {path}: {error.strerror}", hint="Check the path."
        ) from error
    except ValueError as fault:
        raise SkillkitError(
            f"{path} {fault}",
            hint="Send a copy that can be viewed, or give the file to commands with --file.",
        ) from fault
