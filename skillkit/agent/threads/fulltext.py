"""Text on its way into and out of SQLite's full-text index."""

import re

# Chinese and Japanese put no spaces between words, so each character is indexed as a word.
_UNSPACED = "[\u3040-\u30ff\u3400-\u9fff]"
_BREAK = "\N{ZERO WIDTH SPACE}"


def storable(text: str) -> str:
    """SQLite refuses half of a surrogate pair, and stops reading at a NUL."""
    return text.encode(errors="replace").decode().replace("\0", " ")


def indexable(text: str) -> str:
    text = storable(text)
    # The pattern takes milliseconds to compile, which a first request would wait for.
    return text if text.isascii() else re.sub(_UNSPACED, rf"{_BREAK}\g<0>{_BREAK}", text)


def readable(snippet: str) -> str:
    return " ".join(snippet.replace(_BREAK, "").split())


def phrases(query: str) -> list[str]:
    """Each word or "quoted phrase" of `query`, such that nothing in it is an operator."""
    typed = (quoted or word for quoted, word in re.findall(r'"([^"]*)"|([^\s"]+)', query))
    return [f'"{indexable(text)}"' for text in typed if any(map(str.isalnum, text))]
