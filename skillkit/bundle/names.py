"""The form of a skill's name, which is also safe as a folder name and in a URL."""

import re
import unicodedata

MAX_NAME_LENGTH = 64

_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")


def is_valid_name(text: str) -> bool:
    return len(text) <= MAX_NAME_LENGTH and _NAME.fullmatch(text) is not None


def slug(text: str) -> str:
    """The valid name nearest to `text`; empty if it has no Latin letter or digit."""
    if is_valid_name(text):
        return text
    letters = unicodedata.normalize("NFKD", text).casefold()
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return "-".join(re.findall("[a-z0-9]+", unaccented))[:MAX_NAME_LENGTH].rstrip("-")
