"""Ranks the skills that match any word of a query.

The score is BM25F, with a word counted once in each field. The databases' own rankings do not
serve: SQLite's weighs a word by every skill that has it, which would tell of private ones, and
both must read every match to find the best.

The work for a word has a bound. The newest skills are a sample, which is read whole and tells how
rare the word is. Older ones are found by their summaries and by rare words, and the likeliest of
those are then read whole too.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from skillkit.errors import RegistryError
from skillkit.search import words
from skillkit.search.index import FIELDS, SPELT_FIELDS, Field, Index, Term

MAX_QUERY_LENGTH = 500
MAX_WORDS = 32
SAMPLE_SIZE = 1000
NEAREST = 50

Similar = Sequence[tuple[int, float]]
"""The keys and cosines of the `NEAREST` skills to a query in meaning, best first."""

# These were tuned with tests/benchmarks/relevance.py.
_WEIGHTS: Mapping[Field, float] = {"name": 6, "summary": 4, "body": 1.5, "topics": 2}
_SATURATION = 5  # BM25's k1.
_LENGTH_EFFECT = 0.6  # BM25's b.
_USUAL_LENGTH = 45  # The mean of public skills. A registry's own would tell of private ones.
_PREFIX_SHARE = 0.5
_MANY_SUMMARIES = 100
_MEANING_WEIGHT = 0.6
_UNRELATED = 0.2  # Common models give less than this cosine to texts with nothing in common.

_SHORTEST_ROOT, _ENDING_LETTERS = 5, 2

# These concern only the skills that are older than the sample.
_DEPTH = 300
_RARE_SHARE, _COMMON_SHARE = 0.005, 0.3
_RAREST_WORDS = 3


@dataclass(frozen=True)
class Ranking:
    keys: Sequence[int]
    """The skills' keys, best first."""
    unfinished: Sequence[Term]
    """The terms that may have more matches than were read."""


def check_length(query: str) -> None:
    """Refuse a search that is longer than a registry takes."""
    if len(query) > MAX_QUERY_LENGTH:
        raise RegistryError(
            f"the search is longer than {MAX_QUERY_LENGTH} characters",
            hint="Describe the task in a sentence.",
        )


def rank(
    index: Index, query: str, *, similar: Similar = (), sample_size: int = SAMPLE_SIZE
) -> Ranking:
    """Rank exact names first, and then by words and by the cosines of `similar` skills."""
    keywords = words.keywords(query)[:MAX_WORDS]
    if not keywords or not (sample := index.newest(sample_size)):
        return Ranking([], [])
    matches = _Matches(index, keywords, sample)
    if len(sample) == sample_size:
        matches.read_older([key for key, _ in similar])
    scores = _fuse(matches.scores(), similar)
    exact = set(index.named(query))
    keys = sorted({*exact, *scores}, key=lambda key: (key in exact, scores[key], key), reverse=True)
    return Ranking(keys, matches.unfinished)


class _Matches:
    """What has been read of the skills that have each term of a query."""

    def __init__(self, index: Index, keywords: Sequence[str], sample: Mapping[int, int]) -> None:
        self.unfinished: list[Term] = []
        self._index, self._sample, self._lengths = index, sample, dict(sample)
        self._terms = {word: list(_terms(word)) for word in keywords}
        self._holders: dict[Term, set[int]] = defaultdict(set)
        self._read_among(_whole(self._all_terms()), sample)
        # A word that many summaries have is whole, and to read what else it starts costs the most.
        for word, terms in self._terms.items():
            if len(self._holders[Term(word, "summary")]) >= _MANY_SUMMARIES:
                self._terms[word] = _whole(terms)
        self._read_among([term for term in self._all_terms() if term.is_prefix], sample)
        self._rarity = {word: self._idf(_whole(terms)) for word, terms in self._terms.items()}
        self._prefix_rarity = {word: self._idf(terms) for word, terms in self._terms.items()}

    def read_older(self, wanted: Sequence[int]) -> None:
        """Find likely skills beyond the sample, and read those and the `wanted` ones whole."""
        shares = {term: len(self._holders[term]) / len(self._sample) for term in self._all_terms()}
        rarest = sorted(self._rarity, key=self._rarity.__getitem__, reverse=True)
        for term, share in shares.items():
            is_telling = term.field in SPELT_FIELDS and not term.is_prefix
            if (is_telling or share <= _RARE_SHARE) and self._read_newest(term) < _DEPTH:
                continue
            self.unfinished.append(term)
            others = [word for word in rarest if word != term.word][:_RAREST_WORDS]
            if others and term == Term(term.word, "summary"):
                self._read_newest(term, beside=others)
        older = sorted((it, key) for key, it in self.scores().items() if key not in self._sample)
        worth_reading = [term for term in _whole(self.unfinished) if shares[term] < _COMMON_SHARE]
        self._read_among(worth_reading, [*wanted, *(key for _, key in older[-_DEPTH:])])

    def scores(self) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        for word, terms in self._terms.items():
            whole = self._strengths(_whole(terms))
            prefix = self._strengths([term for term in terms if term.is_prefix])
            as_whole, as_prefix = self._rarity[word], _PREFIX_SHARE * self._prefix_rarity[word]
            for key in whole.keys() | prefix.keys():
                scores[key] += max(as_whole * whole.get(key, 0), as_prefix * prefix.get(key, 0))
        return scores

    def _all_terms(self) -> list[Term]:
        return list(chain.from_iterable(self._terms.values()))

    def _strengths(self, terms: Sequence[Term]) -> dict[int, float]:
        """Return how strongly each skill has the terms of one word, from 0 to 1."""
        weights: dict[int, float] = defaultdict(float)
        for term in terms:
            effect = _LENGTH_EFFECT if term.field == "summary" else 0
            for key in self._holders[term]:
                length = self._lengths.get(key, _USUAL_LENGTH) / _USUAL_LENGTH
                weights[key] += _WEIGHTS[term.field] / (1 - effect + effect * length)
        return {key: weight / (weight + _SATURATION) for key, weight in weights.items()}

    def _idf(self, terms: Sequence[Term]) -> float:
        holders = {key for term in terms for key in self._holders[term]}
        return math.log((len(self._sample) + 1) / (len(holders) + 0.5))

    def _read_newest(self, term: Term, beside: Sequence[str] = ()) -> int:
        found = self._index.matches(term, _DEPTH, beside)
        self._holders[term].update(found)
        self._lengths.update(found)
        return len(found)

    def _read_among(self, terms: Sequence[Term], keys: Collection[int]) -> None:
        for term, found in self._index.matches_among(terms, list(keys)) if terms and keys else ():
            self._holders[term].update(found)


def _terms(word: str) -> Iterator[Term]:
    for field in FIELDS:
        yield Term(word, field)
        if not word.isascii():
            # Stems are English, so a word in another script is a prefix, without a likely ending.
            root = word[: max(_SHORTEST_ROOT, len(word) - _ENDING_LETTERS)]
            yield Term(root, field, is_prefix=True)
        elif len(word) > 1 and field in SPELT_FIELDS:  # A lone "r" finds only R.
            yield Term(word, field, is_prefix=True)


def _whole(terms: Sequence[Term]) -> list[Term]:
    return [term for term in terms if not term.is_prefix]


def _fuse(scores: Mapping[int, float], similar: Similar) -> dict[int, float]:
    """Add the two kinds of score, each scaled to at most 1, as models' cosines differ in range."""
    best = max(scores.values(), default=1)
    fused = defaultdict(float, {key: score / best for key, score in scores.items()})
    for key, cosine in similar:
        nearest, furthest = similar[0][1], similar[-1][1]
        if cosine > _UNRELATED:
            fused[key] += _MEANING_WEIGHT * (cosine - furthest) / (nearest - furthest or 1)
    return fused
