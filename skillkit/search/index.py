"""What the ranker asks of a full-text index, and what an index keeps of a skill."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol, get_args

from skillkit.search import words

Field = Literal["name", "summary", "body", "topics"]
FIELDS: tuple[Field, ...] = get_args(Field)
SPELT_FIELDS: tuple[Field, ...] = ("name", "summary")
"""An index keeps these unstemmed too, as no stem starts with a prefix such as `optimiz`."""

_TOPIC_MENTIONS = 3


class Document(NamedTuple):
    """A skill as it is indexed. Its fields hold the words of `words.split`, joined by spaces."""

    key: int
    """Of two skills that match equally well, the one with the higher key comes first."""
    whole_name: str
    length: int
    """The number of words in the summary."""
    name: str
    summary: str
    """The name and the description."""
    body: str
    topics: str
    """The words that the body repeats."""

    @classmethod
    def of(cls, key: int, name: str, description: str, body: str = "") -> "Document":
        name_words = words.split(name)
        summary = name_words + words.split(description)
        mentions = Counter(words.split(body))
        topics = (word for word, count in mentions.items() if count >= _TOPIC_MENTIONS)
        fields = map(" ".join, (name_words, summary, mentions, topics))
        return cls(key, whole_name(name), len(summary), *fields)


class Term(NamedTuple):
    """A word in one field. It matches any word with its stem, or any that it is a prefix of."""

    word: str
    field: Field
    is_prefix: bool = False


Holders = Iterable[tuple[Term, Sequence[int]]]


class Index(Protocol):
    """The skills that one caller may find. No answer may depend on any other skill."""

    def newest(self, limit: int) -> Mapping[int, int]:
        """Return the `length` by key of the `limit` skills with the highest keys."""

    def named(self, query: str) -> Sequence[int]:
        """Return the keys of the skills whose name is the whole query."""

    def matches(self, term: Term, limit: int, beside: Sequence[str] = ()) -> Mapping[int, int]:
        """Return the `length` by key of the `limit` matching skills with the highest keys.

        If words are given in `beside`, a skill must also have one of them in the same field.
        """

    def matches_among(self, terms: Sequence[Term], keys: Sequence[int]) -> Holders:
        """Return those of the keys, of which there is at least one, that match each term."""


def whole_name(text: str) -> str:
    """Return a name in the form in which `pdf-forms`, `PDF forms` and `pdfforms` are equal."""
    return "".join(words.split(text))[:256]
