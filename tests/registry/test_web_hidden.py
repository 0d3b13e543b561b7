"""The pages mark the characters that the scan reports, and leave ordinary writing alone."""

import re

import pytest

from skillkit.bundle.scan.hidden import find_hidden_text
from skillkit_registry.web.formatting import reveal
from tests.registry.test_web_markdown import rendered

PERSIAN = "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645"
SCOTLAND = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
ORDINARY = {
    "joined-emoji": "\U0001f468\u200d\U0001f469\u200d\U0001f467 \u2764\ufe0f\u200d\U0001f525",
    "new-emoji": "\U0001fa77 \U0001fae9",
    "flag": SCOTLAND,
    "keycap": "1\ufe0f\u20e3 \u2714\ufe0e",
    "spaces": "10\xa0kg\u202f! a\u2009b\u3000c",
    "persian": f"{PERSIAN}\u200f (\u2066abc\u2069) \u2067{PERSIAN}\u2069",
    "latin-first": f"\u202bnpm {PERSIAN}\u202c",
    "hindi": "\u0915\u094d\u200d\u0937",
    "kanji": "\u845b\U000e0100",
}


def marks(html):
    return re.findall(r">U\+(\w+)</mark>", html)


@pytest.mark.parametrize("text", ORDINARY.values(), ids=ORDINARY)
def test_ordinary_writing_is_not_marked(text):
    assert reveal(text) == text
    assert list(find_hidden_text(text)) == []


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("pass\u200bword", ["200B"]),
        (f"{PERSIAN}\u202eabc", ["202E"]),
        ("\U0001f3f4\U000e0068\U000e0069\U000e007f", ["E0068", "E0069", "E007F"]),
        ("\U0001f600\ufe01\ufe02", ["FE01", "FE02"]),
        ("a\U0001bca0b", ["1BCA0"]),
        ("x = 1\u200f - 2", ["200F"]),
        ("''' then \u2067''' ;return # \u05d0", ["2067"]),
    ],
)
def test_smuggling_and_reordering_are_marked_and_reported(text, marked):
    assert marks(reveal(text)) == marked
    assert list(find_hidden_text(text))


def test_what_has_no_glyph_or_poses_as_binary_is_marked():
    text = "\x1b[8m\r\u2028\ud800\ufffd\ufffd\ufffd\u202e"
    assert marks(reveal(text)) == ["001B", "000D", "2028", "D800", "202E"]


def test_a_character_is_judged_with_the_rest_of_its_line():
    assert marks(rendered(f"\u200f`npm` **{PERSIAN}**")) == []
    assert marks(rendered(f"\u200f`npm`\n{PERSIAN}")) == ["200F"]
