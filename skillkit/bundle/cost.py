"""What a skill costs in a model's context. Tokens are estimated, at four bytes each."""

import math

from skillkit.bundle.skill import Skill

BYTES_PER_TOKEN = 4


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def catalog_tokens(skill: Skill) -> int:
    """The skill's entry in the catalog, which every request carries, used or not."""
    return estimate_tokens(
        f"<skill>\n<name>{skill.name}</name>\n<description>{skill.description}</description>\n"
        f"<location>/skills/{skill.name}/{skill.skill_file}</location>\n</skill>\n"
    )
