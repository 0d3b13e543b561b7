"""Tells a random key from one that a person made up, by the value alone and never its context."""

import re
from itertools import pairwise

# Keys that vendors publish, for an emulator or in their documentation. Each is given by its start.
_PUBLISHED = (
    "Eby8vdM02xNOcqFlqUwJPLlm",  # Azurite
    "C2y6yDjf5/R+ob0N8A7Cgv30",  # The Cosmos DB emulator
    "16C7e42F292c6912E7710c83",  # GitHub
    "4eC39HqLyjWDarjtT1zdp7dc",  # Stripe
    "SflKxwRJSMeKKF2QT4fwpMeJ",  # jwt.io
    "550e8400-e29b-41d4-a716-",  # The usual sample UUIDs
    "123e4567-e89b-12d3-a456-",
)
PLACEHOLDER = re.compile(
    r"(?i)example|placeholder|redacted|changeme|x{6,}|(?<![a-z0-9])(?:your|dummy|fake)[_-]|"
    + "|".join(map(re.escape, _PUBLISHED))
)
# A word, a small number or both between separators, as in `paste-the-key-from-step2`.
_WORD = re.compile(
    r"(?<![^\W_])(?:(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,15})(?:(?<![a-fA-F])\d\d?)?|\d{1,4})(?:[_-]+|$)"
)
_SHORTEST_KEY = 20
_FEWEST_RANDOM = 10
# No placeholder has this many different steps, so padding cannot make a key pass for one.
_ENOUGH_STEPS = 32


def looks_random(value: str, *, has_known_format: bool) -> bool:
    """Return whether a value is random. One of no known format must be more plainly so."""
    core = _WORD.sub("", value).lower()
    if len(core) < _FEWEST_RANDOM:
        return False
    # People fill a placeholder with repeats and runs, such as 0000, abcd1234 or a1b2c3.
    jumps = [(a, b) for a, b in pairwise(core.encode()) if abs(a - b) > 1]
    in_order = sum(
        b - a == 1
        for others in (r"[^a-z]", r"\D")
        for a, b in pairwise(re.sub(others, "", core).encode())
    )
    if len(set(jumps)) - in_order >= _ENOUGH_STEPS:
        is_irregular = True
    else:
        share = 0.35 if has_known_format else 0.7
        is_irregular = len(jumps) > share * len(core) and in_order < 0.55 * len(core)
    if has_known_format:
        return is_irregular and len(value) >= _SHORTEST_KEY
    # Unlike names and phrases, random text keeps changing between digits and letters.
    return is_irregular and sum(a.isdigit() != b.isdigit() for a, b in pairwise(value)) >= 4
