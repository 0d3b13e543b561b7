from hypothesis import given
from hypothesis import strategies as st

from skillkit.tools.excerpt import Excerpt


@given(st.lists(st.text("abé", max_size=12), max_size=8), st.integers(1, 30))
def test_keeps_both_ends_and_counts_the_rest_however_the_text_arrives(pieces, limit):
    excerpt = Excerpt(limit)
    for piece in pieces:
        excerpt.add(piece)
    text = "".join(pieces)
    if len(text) <= limit:
        assert str(excerpt) == text
    else:
        head, marker, tail = str(excerpt).split("\n")
        assert text.startswith(head)
        assert text.endswith(tail)
        assert len(head + tail) == limit
        assert f" {len(text) - limit} characters cut" in marker


@given(st.text("abé", max_size=40), st.integers(0, 30), st.integers(0, 30))
def test_a_lower_limit_can_be_chosen_afterwards(text, ceiling, limit):
    wide, narrow = Excerpt(ceiling), Excerpt(min(ceiling, limit))
    wide.add(text)
    narrow.add(text)
    assert wide.within(limit) == str(narrow)
