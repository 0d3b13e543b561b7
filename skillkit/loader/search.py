"""Searches loaded skills by their names and descriptions."""

from collections.abc import Sequence
from contextlib import closing

from skillkit.loader.skill import LoadedSkill
from skillkit.search import words
from skillkit.search.index import Document
from skillkit.search.memory import MemoryIndex
from skillkit.search.ranking import rank


def search(skills: Sequence[LoadedSkill], query: str) -> list[LoadedSkill]:
    """Return the skills that match any word, best first, or all if there is no word."""
    if not words.split(query):
        return list(skills)
    # The keys fall, so that equal matches keep their order.
    documents = (Document.of(-at, each.name, each.description) for at, each in enumerate(skills))
    with closing(MemoryIndex(documents)) as index:
        return [skills[-key] for key in rank(index, query, sample_size=len(skills) + 1).keys]
