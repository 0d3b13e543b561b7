"""Markdown as `chat` streams it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from skillkit.cli.agent.chat.markdown import BlockSplitter, render

BLOCKS = [
    "# Title\n\n",
    "1. one\n\n2. two\n\n",
    "```py\na = 1\n\n# not a title\n```\n\n",
    "| a |\n|---|\n| 1 |\n\n",
    "Last\nwords\n",
]


def plain(source, width=40):
    return "\n".join(line.plain for line in render(source, Console(width=width)))


@given(st.integers(1, 30), st.sampled_from(["\n", "\r\n"]))
def test_however_text_arrives_none_is_lost_and_no_block_is_split(size, newline):
    whole = [block.replace("\n", newline) for block in BLOCKS]
    text, blocks, final = "".join(whole), BlockSplitter(), ""
    for start in range(0, len(text), size):
        final += blocks.add(text[start : start + size])
        assert final in ["".join(whole[:count]) for count in range(len(whole))]
    assert final.startswith(whole[0])
    assert final + blocks.flush() == text


def test_the_preview_of_a_long_block_is_short_and_still_code():
    blocks = BlockSplitter()
    for line in ["```", *(f"# {number}" for number in range(5000))]:
        assert not blocks.add(f"{line}\n")
    preview = plain(blocks.preview(10, 40)).splitlines()
    assert len(preview) <= 12
    assert preview[-1] == "# 4999"


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("List<int> and <!-- this -->", "List<int> and <!-- this -->"),
        ("[red]x[/red] :smile:", "[red]x[/red] :smile:"),
        ("[safe](http://a.test)", "safe (http://a.test)"),
        ("[1]: http://a.test", "[1]: http://a.test"),
        ("\x1b]0;x\x07 &#x202e;", r"\x1b]0;x\x07 \u202e"),
        ("one\ntwo", "one\ntwo"),
        ("```\n  indented\n```", "  indented"),
    ],
)
def test_text_is_neither_hidden_nor_obeyed(source, shown):
    assert plain(source) == shown


@pytest.mark.parametrize("shape", ["{}", "```\n{}\n```", "| a |\n|---|\n| {} |", "- {}"])
def test_a_word_wider_than_the_screen_is_shown_whole(shape):
    assert plain(shape.format("x" * 100)).count("x") == 100
