"""Splits text into the words that search compares, so that every database agrees on them."""

import re
import unicodedata
from functools import lru_cache

from Stemmer import Stemmer  # type: ignore[import-not-found]

MAX_WORD_LENGTH = 40

# Chinese and Japanese have no spaces, so every pair of neighbouring characters counts as a word.
_UNSPACED = "\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff"
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{1,2}}))|([^\W_{_UNSPACED}]+)")
_ACCENT = re.compile("[\u0300-\u036f]")


def split(text: str) -> list[str]:
    """Return the words without case or accents. They hold nothing that a query language reads."""
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    found = _WORD.findall(unicodedata.normalize("NFC", bare))
    return [pair or word[:MAX_WORD_LENGTH] for pair, word in found]


def prefixes(word: str) -> list[str]:
    """Return a word's prefixes. A lone Latin letter is not one, so that "r" finds only R."""
    shortest = 2 if word[0].isascii() else 1
    return [word[:length] for length in range(shortest, len(word) + 1)]


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Return the English stem of a word."""
    # A stemmer keeps state, so threads cannot share one.
    stemmed: str = Stemmer("english").stemWord(word)
    return stemmed
