"""Finds the links and the fenced code in untrusted Markdown, in time linear in its length.

Text must have LF line ends, and lines count from 0. The parser is slow to import and to run, so
callers first rule out the text that cannot hold what they look for.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType

_STEPS_PER_CHARACTER = 4
# "[^1]: Smith" is a footnote, not a link to the file "Smith". It holds text as a list item does.
_FOOTNOTE = re.compile(r"^ {0,3}\[\^[^\]\n]+\]: *", re.MULTILINE)


def fenced_blocks(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield the opening line, the info string and the code of each fenced block."""
    for block in _parse_blocks(text, {}):
        if block.type == "fence" and block.map:
            yield block.map[0], block.info.strip(), block.content


def links(text: str, may_matter: Callable[[str], bool]) -> Iterator[tuple[int, str]]:
    """Yield the line and the destination of the links and images in the text.

    A paragraph, heading or cell is read only if `may_matter` accepts its source. A reference link
    is placed at its definition, which is what to correct.
    """
    env: EnvType = {}
    for block in _parse_blocks(_FOOTNOTE.sub("-   ", text), env):
        if block.type != "inline" or not block.map or not may_matter(block.content):
            continue
        line, position = block.map[0], 0
        for token in _INLINE_PARSER.inline.parse(block.content, _INLINE_PARSER, env, []):
            if "label" in token.meta:
                definition = env["references"][token.meta["label"]]
                yield definition["map"][0], definition["href"]
            elif "offset" in token.meta:
                line += block.content.count("\n", position, token.meta["offset"])
                position = token.meta["offset"]
                yield line, str(token.attrs.get("href", token.attrs.get("src")))


def _parse_blocks(text: str, env: EnvType) -> list[Token]:
    env["steps"] = 0
    return _BLOCK_PARSER.block.parse(text, _BLOCK_PARSER, env, []) or []


def _past_budget(state: StateBlock, _start: int, _end: int, is_lookahead: bool) -> bool:
    """End a block at its current line once the parser has done more work than the text warrants.

    Crafted quotes make the parser read the same lines again and again, and a table fills in the
    cells that its rows leave out. Ordinary text needs a fraction of the budget.
    """
    state.env["steps"] += 1
    spent: int = state.env["steps"] + len(state.tokens)
    return is_lookahead and spent > _STEPS_PER_CHARACTER * len(state.src)


def _with_offset(
    rule: Callable[[StateInline, bool], bool], state: StateInline, is_lookahead: bool
) -> bool:
    """Apply the rule for a link or an image, and record where it starts, as the parser does not."""
    offset = state.pos
    first = len(state.tokens) + bool(state.pending)  # The text before it becomes a token first.
    matched = rule(state, is_lookahead)
    if matched and not is_lookahead:
        state.tokens[first].meta["offset"] = offset
    return matched


class _VerbatimParser(MarkdownIt):
    """A parser that keeps each destination as it is written, even one such as `file:`."""

    def normalizeLink(self, url: str) -> str:  # noqa: N802
        return url

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True


_BLOCK_PARSER = _VerbatimParser("commonmark", {"maxNesting": 100}).enable("table")
_BLOCK_PARSER.block.ruler.before(
    "table", "budget", _past_budget, {"alt": ["paragraph", "reference", "blockquote"]}
)
# Each level of brackets that is allowed costs another pass over a run of them.
_INLINE_PARSER = _VerbatimParser("commonmark", {"maxNesting": 6, "store_labels": True})
_INLINE_PARSER.disable("emphasis")
_INLINE_PARSER.inline.ruler.at("link", partial(_with_offset, rules_inline.link))
_INLINE_PARSER.inline.ruler.at("image", partial(_with_offset, rules_inline.image))
