"""Tells whether two skills do the same job, so that an agent would pick either at random.

The verdict rests on the two names and descriptions alone. It is therefore the same in a repository
of any size and in a registry, where it tells nothing of other skills.
"""

import math
import re
import sqlite3
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from itertools import chain, filterfalse, pairwise

from skillkit.search import words

MAX_DESCRIPTION_CHARS = 1024
"""The specification's limit. The rest of a longer description is not compared."""
MAX_NAMED = 5

_MIN_SIMILARITY = 0.55
_SAME_NAME_BONUS = 0.4
_MIN_SHARED_TERMS = 3
# The share of phrases that shows a template. It is lower the more the names say so too.
_TEMPLATE_IF_NAMES_DESCRIBED = 0.2
_TEMPLATE_IF_NAMES_RELATED = 0.5
_TEMPLATE = 0.7

# These bound the work for each skill, however many others there are.
_VOTES = 600
_SKILLS_PER_TERM = 200
_CANDIDATES = 16

# Words that descriptions use whatever their job is.
_BOILERPLATE_WORDS = """
    across always any anything ask asked asks assistant based best claude complete
    comprehensive cover covers e eg etc even expert g guidance guide guidelines guides helps include
    includes including invoke involves like make mention mentions needs new one out per phrases
    practices proper provide provides ready related request requests say says see set someone
    specific supports task tasks trigger triggered triggers up user users uses via wants
    without work working
"""
_BOILERPLATE = words.STOP_WORDS | frozenset(_BOILERPLATE_WORDS.split())
# Chinese and Japanese have no spaces to find such words by. Hiragana are mostly particles.
_BOILERPLATE_PHRASE = re.compile(
    "[Tt]his [Ss]kill|"
    "用户|用戶|使用|技能|需要|要求|请求|这个|用于|适用|支持|帮助|包括|触发|[当當请請的和与或并及时時此了]"
    "|ユーザー?|スキル|場合|依頼|[\u3041-\u3096]+"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[。！？]")  # noqa: RUF001
# A sentence that says what the skill is not for holds the words of some other job.
_DISCLAIMER = re.compile(
    r"\W*(?:(?:do not|don't|never) (?:use|trigger)|not for|for .*\b(?:see|use))\b",
    re.IGNORECASE | re.DOTALL,
)
_PROPER_NOUN = re.compile(r"(?<=[^A-Za-z0-9])(?:[A-Z][A-Za-z0-9+#]*|[0-9]+)")


class Profile:
    """What is compared of a skill. A term is the stem of a word that says something of its job.

    Most skills are like no other, so what only a close comparison needs is worked out late.
    """

    def __init__(self, name: str, description: str, stems: Mapping[str, str]) -> None:
        """`stems` is filled by `profiles`, before anything but the words is read."""
        first, *rest = _SENTENCE_END.split(description[:MAX_DESCRIPTION_CHARS].strip())
        self._sentences = [first, *filterfalse(_DISCLAIMER.match, rest)]
        self._words = _split(" ".join(self._sentences))
        self._stems = stems
        self.name_words = _split(name)

    def all_words(self) -> Iterator[str]:
        return chain(self.name_words, self._words)

    @cached_property
    def name(self) -> frozenset[str]:
        return frozenset(self._stems.get(word, word) for word in self.name_words)

    @cached_property
    def description(self) -> frozenset[str]:
        return self._terms(self._words)

    @cached_property
    def opening(self) -> frozenset[str]:
        """The terms of the description's first sentence, where a skill states its subject."""
        return self._terms(_split(self._sentences[0]))

    @cached_property
    def proper_nouns(self) -> frozenset[str]:
        nouns = chain.from_iterable(map(_PROPER_NOUN.findall, self._sentences))
        return self._terms(_split(" ".join(nouns)))

    @cached_property
    def phrases(self) -> frozenset[tuple[str, str]]:
        """The description's pairs of neighbouring words, of which a template fixes most."""
        return frozenset(pairwise(self._words))

    @cached_property
    def keywords(self) -> list[str]:
        """The words behind the terms, the name's first, to look up candidates by."""
        return [word for word in dict.fromkeys(self.all_words()) if word in self._stems]

    def _terms(self, found: Iterable[str]) -> frozenset[str]:
        return frozenset(filter(None, map(self._stems.get, found)))


def profiles(skills: Iterable[tuple[str, str]]) -> list[Profile]:
    """Return a profile for each name and description."""
    stems: dict[str, str] = {}
    made = [Profile(name, description, stems) for name, description in skills]
    stems |= _stems(set(chain.from_iterable(map(Profile.all_words, made))) - _BOILERPLATE)
    return made


def similarity(one: Profile, other: Profile) -> float:
    """Return a score above 0 if the skills do the same job, and higher the closer they are."""
    if one.description == other.description and one.phrases and one.phrases == other.phrases:
        return 1 + _cosine(one.name, other.name)  # A copy, however short.
    if len(one.description & other.description) < _MIN_SHARED_TERMS:
        return 0
    score = _cosine(one.description, other.description)
    if one.name & other.name and (
        one.name <= other.name | other.opening or other.name <= one.name | one.opening
    ):
        # It falls steeply, as a name with one word more is often that of a narrower skill.
        score += _SAME_NAME_BONUS * _cosine(one.name, other.name) ** 4
    return score if score >= _MIN_SIMILARITY and not _are_siblings(one, other) else 0


def likeliest(holders: Iterable[Sequence[int]]) -> list[int]:
    """Given the skills that have each of one skill's terms, return those with most rare ones."""
    found: list[int] = []
    for each in sorted(holders, key=len):
        found += each[:_SKILLS_PER_TERM]
        if len(found) >= _VOTES:
            break
    votes = Counter(found)
    return sorted(votes, key=votes.__getitem__, reverse=True)[:_CANDIDATES]


class Finder:
    """Finds overlaps among some skills, with work that does not grow with their number."""

    def __init__(self, skills: Sequence[Profile]) -> None:
        self._skills = skills
        self._holders: dict[str, list[int]] = {}
        for position, skill in enumerate(skills):
            for term in skill.description:
                self._holders.setdefault(term, []).append(position)

    def candidates(self, skill: Profile) -> list[int]:
        return likeliest(self._holders.get(term, ()) for term in sorted(skill.description))

    def closest(self, skill: Profile, *, but: int | None = None) -> list[int]:
        """Return the positions of up to `MAX_NAMED` that do the job of `skill`, closest first."""
        scores = {
            at: similarity(skill, self._skills[at]) for at in self.candidates(skill) if at != but
        }
        return sorted(filter(scores.get, scores), key=lambda at: -scores[at])[:MAX_NAMED]


def overlaps_among(skills: Sequence[Profile]) -> list[list[int]]:
    """Return for each skill the positions of others that do the same job, closest first."""
    finder = Finder(skills)
    return [finder.closest(skill, but=position) for position, skill in enumerate(skills)]


def groups(skills: Sequence[Profile]) -> list[list[int]]:
    """Return the positions of the skills in each group that overlaps join, in order."""
    parents = list(range(len(skills)))

    def root(position: int) -> int:
        while parents[position] != position:
            parents[position] = parents[parents[position]]
            position = parents[position]
        return position

    finder = Finder(skills)
    for position, skill in enumerate(skills):
        for other in finder.candidates(skill):
            if root(position) != root(other) and similarity(skill, skills[other]):
                parents[root(position)] = root(other)
    members = defaultdict(list)
    for position in range(len(skills)):
        members[root(position)].append(position)
    return [each for each in members.values() if len(each) > 1]


def _are_siblings(one: Profile, other: Profile) -> bool:
    """Return whether the skills do one kind of job, but each for a subject of its own."""
    if "to" in one.name_words and one.name == other.name:  # csv-to-json, json-to-csv
        return one.name_words != other.name_words
    ours, theirs = one.name - other.name, other.name - one.name
    if len(one.name & other.name) > 1 and ours & one.opening and theirs & other.opening:
        return True  # convert-pdf-to-md, convert-word-to-md
    ours, theirs = ours - other.opening, theirs - one.opening
    if not (ours and theirs):
        return False
    if ours & one.proper_nouns - other.description or theirs & other.proper_nouns - one.description:
        return True  # One is about a product that the other never mentions.
    phrasing = _cosine(one.phrases, other.phrases)
    if ours & one.opening and theirs & other.opening:
        return phrasing >= _TEMPLATE_IF_NAMES_DESCRIBED
    differ = one.opening - other.description and other.opening - one.description
    least = _TEMPLATE_IF_NAMES_RELATED if one.name & other.name else _TEMPLATE
    return bool(differ) and phrasing >= least


def _cosine(one: frozenset[object], other: frozenset[object]) -> float:
    return len(one & other) / (math.sqrt(len(one) * len(other)) or 1)


def _split(text: str) -> tuple[str, ...]:
    found = words.split(_BOILERPLATE_PHRASE.sub(" ", text), is_query=True)
    return tuple(map(sys.intern, found))  # Thousands of skills have the same words.


def _stems(found: Iterable[str]) -> dict[str, str]:
    """Return each word's stem, as SQLite's Porter stemmer gives it to a search."""
    listed = list(found)
    with closing(sqlite3.connect(":memory:")) as database:
        # The stemmer works on bytes, and may cut a word inside a character.
        database.text_factory = lambda stem: stem.decode(errors="surrogateescape")
        database.execute("CREATE VIRTUAL TABLE words USING fts5(word, tokenize='porter ascii')")
        database.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance)")
        database.execute("INSERT INTO words VALUES (?)", [" ".join(listed)])
        return {listed[at]: stem for at, stem in database.execute("SELECT offset, term FROM stems")}
