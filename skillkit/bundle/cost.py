"""What a skill costs in a model's context. Tokens are estimated, at four bytes each."""

import math

from skillkit.bundle.skill import Skill

BYTES_PER_TOKEN = 4

_ENTRY = (
    "<skill>\n<name>{0.name}</name>\n<description>{0.description}</description>\n"
    "<location>/skills/{0.name}/{0.skill_file}</location>\n</skill>\n"
)


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def catalog_tokens(skill: Skill) -> int:
    """The skill's entry in the catalog, which every request carries, used or not."""
    return estimate_tokens(_ENTRY.format(skill))
