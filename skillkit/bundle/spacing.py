"""Finds the lines of a frontmatter that YAML cannot read because of their blank space."""

import re
from collections.abc import Iterator

from skillkit.bundle.quoting import LINE_END

_AFTER_KEY = re.compile(r"^(?P<key>[A-Za-z][\w-]*:)(?=[^\s/])|^(?P<nested>\s*[\w-]+:)\xa0+ *")
_INDENT = re.compile(r"^[ \t\xa0]+")
_OPENS_A_BLOCK = re.compile(r":\s*(?:[|>][-+]?\s*)?$")


def find_bad_spacing(header: str) -> Iterator[tuple[int, str]]:
    """The line, from 0, and the cause of each fault that `respace` mends."""
    in_block = False
    for row, line in enumerate(LINE_END.split(header)):
        indent = "".join(_INDENT.findall(line))
        if not line.strip():
            continue
        if not indent:
            in_block = bool(_OPENS_A_BLOCK.search(line))
        if indent.strip(" ") and not in_block:
            continue  # It may not have been meant to be indented at all.
        if "\t" in indent:
            yield row, "this line is indented with a tab"
        elif "\xa0" in indent or ((key := _AFTER_KEY.match(line)) and key["nested"]):
            yield row, "this line has a no-break space (U+00A0) in place of a space"
        elif key:
            yield row, f'there is no space after "{key["key"]}"'


def respace(line: str) -> str:
    line = _INDENT.sub(lambda indent: indent[0].replace("\t", "  ").replace("\xa0", " "), line)
    return _AFTER_KEY.sub(r"\g<key>\g<nested> ", line)
