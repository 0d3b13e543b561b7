import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillkit.bundle import Default, Label, Latest, Number, Range, Reference, parse_reference
from skillkit.errors import BadReferenceError


@pytest.mark.parametrize(
    ("text", "expected", "canonical", "pinned"),
    [
        ("default/a", Reference(name="a", selector=Default()), "a", False),
        ("team/a@latest", Reference(None, "team", "a", Latest()), "team/a@latest", False),
        ("skill_9f@3", Reference("skill_9f", selector=Number(3)), "skill_9f@3", True),
        (" a@v1.2 ", Reference(name="a", selector=Label("1.2.0")), "a@1.2.0", True),
        ("a@>= 1  <2", Reference(name="a", selector=Range(">=1 <2")), "a@>=1 <2", False),
    ],
)
def test_references(text, expected, canonical, pinned):
    reference = parse_reference(text)
    assert (reference, str(reference), reference.pinned) == (expected, canonical, pinned)


@pytest.mark.parametrize(
    "text", ["", "A", "/a", "a/b/c", "../a", "a@", "a@0", "a@v3", "a@soon", "a@1@2", "a@1 - b"]
)
def test_bad_references(text):
    with pytest.raises(BadReferenceError):
        parse_reference(text)


@pytest.mark.parametrize(
    ("text", "best"), [("^1.2", "1.10.0"), ("~1.2", "1.2.5"), ("*", "2.0.0"), ("^3", None)]
)
def test_a_range_takes_the_highest_release(text, best):
    assert Range(text).best(["1.10.0", "1.2.5", "1.11.0-rc.1", "2.0.0"]) == best


@given(st.text("012.x*^~<>=|-+ va", max_size=12))
def test_any_selector_is_refused_or_has_a_canonical_form(text):
    try:
        reference = parse_reference(f"a@{text}")
    except BadReferenceError:
        return
    assert parse_reference(str(reference)) == reference
