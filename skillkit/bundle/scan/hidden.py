"""Finds characters that show as nothing, or reorder text, where no script or emoji needs them."""

import re
import unicodedata
from collections import deque
from collections.abc import Iterator

from skillkit.bundle.scan.rules import Hit
from skillkit.bundle.scan.secrets import redact

_TAGS = r"\U000e0000-\U000e007f"
_SELECTORS = r"\ufe00-\ufe0f\U000e0100-\U000e01ef"
_OVERRIDES = r"\u202d\u202e"
_EMBEDDINGS = r"\u202a-\u202c\u2066-\u2069"
_MARKS = r"\u200e\u200f\u061c\u00ad"  # Direction marks and the soft hyphen.
_ZERO_WIDTH = (
    r"\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200d\u2060-\u2065\u206a-\u206f"
    r"\u3164\ufeff\uffa0\ufff9-\ufffb\U0001d173-\U0001d17a\U000e0080-\U000e00ff"
    r"\U000e01f0-\U000e0fff\U0001bca0-\U0001bca3"
)
_UNSEEN = f"{_TAGS}{_SELECTORS}{_OVERRIDES}{_EMBEDDINGS}{_MARKS}{_ZERO_WIDTH}"
# A lone joiner or selector after an emoji or a foreign letter is always fine, and very common.
_INVISIBLE = re.compile(
    rf"[{_UNSEEN}](?<![^\x00-\x7f{_UNSEEN}][\u200c\u200d\ufe0f](?![{_UNSEEN}]))[{_UNSEEN}]*"
)
_ANY_UNSEEN = re.compile(f"[{_UNSEEN}]")
_ASCII = bytes(range(128))
_TAG = re.compile(f"[{_TAGS}]")
_SELECTOR = re.compile(f"[{_SELECTORS}]")
_OVERRIDE = re.compile(f"[{_OVERRIDES}]")
_EMBEDDING = re.compile(f"[{_EMBEDDINGS}]")
_DIRECTIONAL = re.compile(f"[{_MARKS}{_EMBEDDINGS}]")
_RIGHT_TO_LEFT = re.compile(r"[\u05d0-\u05f2\u0620-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_RTL_MARK = re.compile(r"[\u200f\u061c]")
_RTL_EMBEDDING = re.compile(r"[\u202b\u2067]")
_LETTER = re.compile(r"[^\W\d_]")
_EMOJI_TAIL = re.compile(r"\ufe0e?\ufe0f{1,4}\u200d?")
_FLAG_BASE = "\U0001f3f4"
_FLAG_REGION = re.compile(r"(?:gb(?:eng|sct|wls|nir)|(?:us|ca)[a-z]{2})\x7f")

_SHORTEST_MESSAGE = 3
_LONGEST_DIRECTION_RUN = 6
_LONGEST_LIST = 8
# This many strays within this many characters are a message spread between letters.
_CLUSTER, _CLUSTER_SPAN = 8, 64
_NEARBY = 200
_SHOWN = 200


def find_hidden_text(text: str) -> Iterator[Hit]:
    # Dropping the ASCII first is several times quicker than searching all of the text.
    if text.isascii() or not _ANY_UNSEEN.search(_beyond_ascii(text)):
        return
    strays: deque[int] = deque(maxlen=_CLUSTER)
    for match in _INVISIBLE.finditer(text):
        start, end = match.span()
        if _is_binary_noise(text, start, end):
            continue
        if message := _describe_hidden(text, start, end):
            yield Hit("hidden-text", start, message)
        elif _is_stray(text, start, end):
            # A list counts by its length, so that several of them cannot carry a message.
            strays.extend([start] * max(end - start - _SHORTEST_MESSAGE + 1, 1))
            if len(strays) == _CLUSTER and start - strays[0] < _CLUSTER_SPAN:
                yield Hit("hidden-text", start, "has zero-width characters spread between letters")
            else:
                yield Hit("invisible-character", start, f"has the invisible {_name(match[0][0])}")


def hidden_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each run that the scan reports, in what is known to be text."""
    for match in _INVISIBLE.finditer(text):
        if _describe_hidden(text, *match.span()) or _is_stray(text, *match.span()):
            yield match.span()


def _beyond_ascii(text: str) -> str:
    return text.encode(errors="replace").translate(None, _ASCII).decode()


def _is_binary_noise(text: str, start: int, end: int) -> bool:
    """Return whether a binary file merely happens to hold the bytes of a character or two."""
    around = text[max(start - 24, 0) : end + 24]
    return end - start < _SHORTEST_MESSAGE and around.count("\ufffd") >= _SHORTEST_MESSAGE


def _describe_hidden(text: str, start: int, end: int) -> str | None:
    run, before = text[start:end], text[start - 1 : start]
    if tags := _TAG.findall(run):
        spelt = "".join(chr(ord(tag) - 0xE0000) for tag in tags)
        if before == _FLAG_BASE and _FLAG_REGION.fullmatch(spelt) and len(run) <= len(tags) + 1:
            return None
        return f"has invisible tag characters that spell {_quote(spelt)}"
    if override := _OVERRIDE.search(run):
        return f"has {_name(override[0])}, which shows text in another order"
    if (embedding := _EMBEDDING.search(run)) and not _is_right_to_left(text, start, end):
        return f"has {_name(embedding[0])}, with no right-to-left text that needs it"
    # Through careless pasting, an emoji is often followed by several of its selectors.
    if not before.isascii() and _EMOJI_TAIL.fullmatch(run):
        return None
    selectors = _SELECTOR.findall(run)
    if len(selectors) >= _SHORTEST_MESSAGE or len(set(selectors)) > 1:
        spelt = bytes(map(_selector_byte, selectors)).decode(errors="replace")
        return f"has invisible variation selectors that spell {_quote(spelt)}"
    # Code that strips these characters lists each of them once, in a string or a regex's class.
    is_list = before + text[end : end + 1] in ('""', "''", "[]") and len(set(run)) == len(run)
    if is_list and len(run) <= _LONGEST_LIST:
        return None
    if len(run) > _LONGEST_DIRECTION_RUN or len(_DIRECTIONAL.sub("", run)) >= _SHORTEST_MESSAGE:
        return f"has a run of zero-width characters, starting with {_name(run[0])}"
    return None


def _is_stray(text: str, start: int, end: int) -> bool:
    """Return whether a short run is where no emoji or writing system has a use for it."""
    if _reverses_other_text(text, start, end):
        return True
    run = _DIRECTIONAL.sub("", text[start:end])
    before, after = text[start - 1 : start], text[end : end + 1]
    if not run or after == "\u20e3":  # A keycap emoji is a digit, a selector and this.
        return False
    # A byte order mark starts each of several joined files, and an image's XMP.
    if run == "\ufeff" and text.endswith(("\n", "begin='", 'begin="'), 0, start):
        return False
    if "\U000e0100" <= run[0] <= "\U000e01ef":
        return not before or not unicodedata.name(before, "").startswith("CJK")
    return before.isascii() and after.isascii()


def _reverses_other_text(text: str, start: int, end: int) -> bool:
    """Return whether a run turns the direction right to left for text that is not written so."""
    if not _RTL_EMBEDDING.search(text, start, end):
        has_mark = bool(_RTL_MARK.search(text, start, end))
        return has_mark and not _is_right_to_left(text, start, end)
    rest = _EMBEDDING.split(text[end : end + _NEARBY].partition("\n")[0])[0]
    # A right-to-left sentence may begin with a Latin word.
    if text[start - 1 : start] in ("", "\n"):
        return not _RIGHT_TO_LEFT.search(rest)
    letter = _LETTER.search(rest)
    return not (letter and _RIGHT_TO_LEFT.match(letter[0]))


def _is_right_to_left(text: str, start: int, end: int) -> bool:
    left = text[max(start - _NEARBY, 0) : start].rpartition("\n")[2]
    right = text[end : end + _NEARBY].partition("\n")[0]
    return bool(_RIGHT_TO_LEFT.search(left + right))


def _selector_byte(selector: str) -> int:
    return ord(selector) - 0xFE00 if selector <= "\ufe0f" else ord(selector) - 0xE0100 + 16


def _name(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()


def _quote(spelt: str) -> str:
    # Redacted before it is cut, since half a secret would not be recognised.
    shown = redact("".join(filter(str.isprintable, spelt)))
    return f'"{shown[:_SHOWN]}"' + ("..." if len(shown) > _SHOWN else "")
