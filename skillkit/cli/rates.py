"""Parses the rates that options take."""

import math


def rate(text: str) -> float:
    """Return a rate that is written like 0.8 or 80%."""
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0 <= share <= 1:
        raise ValueError(f"{text!r} is not a rate. Write it like 0.8 or 80%.")
    return share
