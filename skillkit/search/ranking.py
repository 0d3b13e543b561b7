"""Ranks the skills that match any word of a query.

The score is BM25F, with a word counted once in each field. The databases' own rankings do not
serve: SQLite's weighs a word by every skill that has it, which would tell of private ones, and
both must read every match to find the best. Here the work for a word has a bound.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from skillkit.search import words
from skillkit.search.index import FIELDS, SPELT_FIELDS, Field, Index, Sample, Term

MAX_WORDS = 32
DEPTH = 300
"""The most matches that are read for one term at a time."""
NEAREST = 50

Similar = Sequence[tuple[int, float]]
"""The keys and cosines of the `NEAREST` skills to a query in meaning, best first."""

_WEIGHTS: Mapping[Field, float] = {"name": 6, "summary": 4, "body": 1.5, "topics": 2}
_SATURATION = 5  # BM25's k1.
_LENGTH_EFFECT = 0.6  # BM25's b.
_USUAL_LENGTH = 45  # The mean of public skills. A registry's own would tell of private ones.
_PREFIX_SHARE = 0.5
_RAREST_WORDS = 3
_SAMPLE_DEPTHS = 4
_MEANING_WEIGHT = 0.6
_UNRELATED = 0.2  # Common models give less than this cosine to texts with nothing in common.


@dataclass(frozen=True)
class Ranking:
    keys: Sequence[int]
    """The skills' keys, best first."""
    unfinished: Sequence[Term]
    """The terms that have more matches than were read."""


def rank(index: Index, query: str, *, similar: Similar = (), depth: int = DEPTH) -> Ranking:
    """Rank exact names first, and then by words and by the cosines of `similar` skills."""
    keywords = words.keywords(query)[:MAX_WORDS]
    if not keywords:
        return Ranking([], [])
    sample = index.sample(_SAMPLE_DEPTHS * depth)
    found = [_WordMatches(index, word, depth, sample) for word in keywords]
    found.sort(key=lambda each: each.rarity, reverse=True)
    scores: dict[int, float] = defaultdict(float)
    for each in found:
        each.read_more([other.word for other in found if other is not each][:_RAREST_WORDS])
        for key, score in each.scores():
            scores[key] += score
    if similar:
        scores = _fuse(scores, similar)
    exact = set(index.named(query))
    keys = sorted({*exact, *scores}, key=lambda key: (key in exact, scores[key], key), reverse=True)
    return Ranking(keys, [term for each in found for term in each.unfinished])


class _WordMatches:
    """The skills that have one word of a query, and how much that says of each."""

    def __init__(self, index: Index, word: str, depth: int, sample: Sample) -> None:
        self.word = word
        self._index, self._depth = index, depth
        self._matches = {term: dict(index.matches(term, depth)) for term in _terms(word)}
        self.unfinished = [term for term, keys in self._matches.items() if len(keys) == depth]
        whole = {key for term, keys in self._matches.items() if not term.is_prefix for key in keys}
        self.rarity = _idf(whole, sample)
        self._prefix_rarity = _idf(whole.union(*self._matches.values()), sample)

    def read_more(self, others: Sequence[str]) -> None:
        """Read on where the word is too common, among the skills that have one of `others`."""
        for term in self.unfinished:
            if others and not term.is_prefix:
                self._matches[term] |= self._index.matches(term, self._depth, others)

    def scores(self) -> Iterator[tuple[int, float]]:
        whole, prefix = self._strengths(is_prefix=False), self._strengths(is_prefix=True)
        for key in whole.keys() | prefix.keys():
            as_prefix = _PREFIX_SHARE * self._prefix_rarity * prefix.get(key, 0)
            yield key, max(self.rarity * whole.get(key, 0), as_prefix)

    def _strengths(self, *, is_prefix: bool) -> dict[int, float]:
        """Return how strongly each skill has the word, from 0 to 1."""
        weights: dict[int, float] = defaultdict(float)
        for term, lengths in self._matches.items():
            if term.is_prefix == is_prefix:
                effect = _LENGTH_EFFECT if term.field == "summary" else 0
                for key, length in lengths.items():
                    wordiness = 1 - effect + effect * length / _USUAL_LENGTH
                    weights[key] += _WEIGHTS[term.field] / wordiness
        return {key: weight / (weight + _SATURATION) for key, weight in weights.items()}


def _terms(word: str) -> Iterator[Term]:
    for field in FIELDS:
        yield Term(word, field)
        # Stems are English, so other words need prefixes everywhere. A lone "r" finds only R.
        if not word.isascii() or (len(word) > 1 and field in SPELT_FIELDS):
            yield Term(word, field, is_prefix=True)


def _idf(keys: set[int], sample: Sample) -> float:
    """Return the inverse document frequency of a word that the skills with these keys have."""
    count = sum(key >= sample.lowest_key for key in keys)
    return math.log((sample.size + 1) / (count + 0.5))


def _fuse(scores: Mapping[int, float], similar: Similar) -> dict[int, float]:
    """Add the two kinds of score, each scaled to at most 1, as models' cosines differ in range."""
    best = max(scores.values(), default=1)
    fused = defaultdict(float, {key: score / best for key, score in scores.items()})
    nearest, furthest = similar[0][1], similar[-1][1]
    for key, cosine in similar:
        if cosine > _UNRELATED:
            fused[key] += _MEANING_WEIGHT * (cosine - furthest) / (nearest - furthest or 1)
    return fused
