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
# soft hyphens, keycaps and variation selectors stand inside words too.
_IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f"
    "\xad\u200d\u20d0-\u20f0\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
# Unicode does not take these apart into a letter and an accent.
_LETTERS = {"ł": "l", "ø": "o", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"}
_LANGUAGE_SUFFIX = re.compile(r"[+#](?<![a-z0-9]..)(?:(?<=c\+)\+|(?<=[cf]#))")  # C++, C# and F#.
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces; Korean joins particles to words.
_UNSPACED = re.compile(
    "[\u0e01-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"
    "\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134a]+"
)


def _fold(character: str) -> str:
    if _IGNORED.match(character):
        return ""
    is_in_words = unicodedata.category(character)[0] in "LMN"  # Many scripts' vowels are marks.
    return _LETTERS.get(character, character if is_in_words else " ")


class _FoldingTable(dict[int, str]):
    def __missing__(self, code: int) -> str:
        return _fold(chr(code))


_FOLDING = _FoldingTable({code: _fold(chr(code)) for code in range(128)})


def split(text: str, *, is_query: bool = False) -> list[str]:
    """Return the words without case or accents. They hold nothing that a query language reads.

    In a script without spaces, each pair of neighbouring characters is a word. So is the last
    character of a text to index, so that every character begins some word.
    """

    def pairs(run: re.Match[str]) -> str:
        starts = max(1, len(run[0]) - 1) if is_query else len(run[0])
        return f" {' '.join(run[0][start : start + 2] for start in range(starts))} "

    text = unicodedata.normalize("NFKD", text).casefold()
    text = _LANGUAGE_SUFFIX.sub(lambda suffix: "sharp " if suffix[0] == "#" else "pp ", text)
    text = _UNSPACED.sub(pairs, unicodedata.normalize("NFC", text.translate(_FOLDING)))
    return [word[:MAX_WORD_LENGTH] for word in text.split()]


def keywords(text: str) -> list[str]:
    """Return a query's distinct words without the stop words, unless it has no others."""
    words = list(dict.fromkeys(split(text, is_query=True)))
    return [word for word in words if word not in STOP_WORDS] or words
