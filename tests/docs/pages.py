"""The manual's pages, and the code blocks and commands in them."""

import functools
import re
import shlex
from itertools import groupby

from markdown_it import MarkdownIt

from tests.support.command import CHECKOUT

DOCS = CHECKOUT / "docs"
README = CHECKOUT / "README.md"
PAGES = [README, CHECKOUT / "CONTRIBUTING.md", *sorted(DOCS.glob("*.md"))]


def name_of(page):
    return page.relative_to(CHECKOUT).as_posix()


@functools.cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page, language, *, under=None):
    """The code blocks in `language`: all of them, or those in the `##` section titled `under`."""
    found, section = [], None
    for previous, token in zip([None, *tokens(page)], tokens(page), strict=False):
        if token.type == "inline" and previous.tag == "h2":
            section = token.content
        elif token.type == "fence" and token.info == language and under in (None, section):
            found.append(token.content)
    assert found or not under, f"{name_of(page)} has no {language} block under {under!r}"
    return found


def shell_lines(page):
    """What a reader would type, or a CI job run, with continued lines joined."""
    marks = {"sh": "", "console": r"\$ ", "yaml": r" *(?:- )?run: "}
    for language, mark in marks.items():
        for block in blocks(page, language):
            yield from re.findall(rf"(?m)^{mark}(.+)", block.replace("\\\n", " "))


def skillkit_commands(line):
    """The arguments of each `skillkit` that a shell would start for `line`."""
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    for _, group in groupby(words, key=lambda word: set(word) <= set(words.punctuation_chars)):
        command = list(group)
        while command and re.match(r"\w+=", command[0]):
            del command[0]
        if command[:1] == ["skillkit"]:
            yield command[1:]


def adapted(block, replacements):
    """`block` with this test's own addresses and files in place of the guide's."""
    for pattern, replacement in replacements.items():
        block, found = re.subn(pattern, replacement, block)
        assert found, f"the guide no longer has {pattern}"
    return block
