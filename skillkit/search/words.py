"""Splits text into the words that a search compares. Stemming them is left to the database."""

import re
import unicodedata

MAX_WORD_LENGTH = 40

_ENGLISH_FUNCTION_WORDS = """
    a about after again all also am an and any are as at be because been before being both but by
    can could d did do does doesn doing don each for from get had has have having he help her here
    him his how i if in into is isn it its just let like ll m me might more most much must my need
    no nor not of on once only or other our ours own please re s same she should so some something
    such t than that the their them then there these they this those through to too until us use
    used using ve very want was we were what when where whether which while who whom why will with
    would you your
"""
STOP_WORDS = frozenset(_ENGLISH_FUNCTION_WORDS.split())

# The accents of Latin, Greek and Cyrillic, and the optional vowels of Hebrew and Arabic. Joiners,
# soft hyphens and variation selectors stand inside words too.
_IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\xad\u200d\ufe00-\ufe0f]"
)
_LANGUAGE_NAMES = {"c++": "cpp ", "c#": "csharp ", "f#": "fsharp "}
# Unicode does not take these apart into a letter and an accent.
_LETTERS = {"ł": "l", "ø": "o", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"}
_RESPELLINGS = _LANGUAGE_NAMES | _LETTERS
_RESPELT = re.compile(rf"(?<![a-z0-9])(?:c\+\+|[cf]#)|[{''.join(_LETTERS)}]")
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces; Korean joins particles to words.
_UNSPACED = (
    "\u0e01-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"
    "\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134a"
)
# India's scripts write vowels as marks, which `\w` leaves out.
_INDIC = "\u0900-\u0963\u0971-\u0df3"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_INDIC}])+)")


def split(text: str, *, is_query: bool = False) -> list[str]:
    """Return the words without case or accents. They hold nothing that a query language reads.

    In a script without spaces, each pair of neighbouring characters is a word. So is the last
    character of a text to index, so that every character begins some word.
    """
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    spelt = _RESPELT.sub(lambda found: _RESPELLINGS[found[0]], bare)
    words: list[str] = []
    for run, word in _WORD.findall(unicodedata.normalize("NFC", spelt)):
        if word:
            words.append(word[:MAX_WORD_LENGTH])
        else:
            starts = max(1, len(run) - 1) if is_query else len(run)
            words += (run[start : start + 2] for start in range(starts))
    return words


def keywords(text: str) -> list[str]:
    """Return a query's distinct words without the stop words, unless it has no others."""
    words = list(dict.fromkeys(split(text, is_query=True)))
    return [word for word in words if word not in STOP_WORDS] or words
