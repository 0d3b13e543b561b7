"""Ranks skills by how well their names and descriptions match a few words."""

import re
import sqlite3
import unicodedata
from collections.abc import Sequence
from contextlib import closing

from skillkit.loader.skill import LoadedSkill

_NAME_WEIGHT = 3
_MOST_WORDS = 64
_SHORTEST_PREFIX = 3
_WORD = re.compile(r"[^\W_]+")
# Thai, Japanese and Chinese put no space between words, so each character stands for one.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


def search(skills: Sequence[LoadedSkill], query: str) -> list[LoadedSkill]:
    """Return the skills that match any word, best first by BM25, or all if there is no word."""
    words = list(dict.fromkeys(_words(query).lower().split()))[:_MOST_WORDS]
    if not words:
        return list(skills)
    # A whole word scores under both terms, and so above the start of a longer one.
    terms = [f'"{word}"' for word in words]
    terms += [f'"{word}"*' for word in words if len(word) >= _SHORTEST_PREFIX]
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(
            "create virtual table skills using fts5("
            "name, description, content='', tokenize='porter unicode61 remove_diacritics 2')"
        )
        index.executemany(
            "insert into skills (rowid, name, description) values (?, ?, ?)",
            (
                (row, _words(skill.name), _words(skill.description))
                for row, skill in enumerate(skills)
            ),
        )
        rows = index.execute(
            "select rowid from skills where skills match ? order by bm25(skills, ?, 1), rowid",
            (" OR ".join(terms), _NAME_WEIGHT),
        )
        ranked = [skills[row] for (row,) in rows]
    return sorted(ranked, key=lambda skill: _words(skill.name) != _words(query).lower())


def _words(text: str) -> str:
    composed = unicodedata.normalize("NFKC", text)
    return " ".join(_WORD.findall(_UNSPACED.sub(r" \g<0> ", composed)))
