"""Finds the links and images of a Markdown text, as CommonMark reads them."""

import re
from collections.abc import Callable, Iterator

import pyromark

# Without footnotes, "[^1]: Smith" would be read as a link to the file "Smith".
_OPTIONS = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_FOOTNOTES
# The group is set if the destination is written so simply that it is its own text.
_INLINE = re.compile(r"\]\((?!https?://)(?:([^\s()<>\\&]*)\))?")


def find_links(text: str, wanted: Callable[[str], object]) -> Iterator[tuple[int, str]]:
    """The line, from 0, and the destination of each link whose destination is `wanted`.

    `text` has LF line ends, and no web address may be `wanted`. A reference link is at its
    definition, which is what to mend.
    """
    definitions = pyromark.reference_definitions(text, options=_OPTIONS) if "]:" in text else {}
    defined = {each["dest"]: each["span"]["start"] for each in definitions.values()}
    # Walking the parser's events costs more than all other rules, and few texts need it.
    inline = (match[1] is None or wanted(match[1]) for match in _INLINE.finditer(text))
    if not any(inline) and not any(map(wanted, defined)):
        return
    data = text.encode()
    line = position = 0
    for offset, destination in sorted(set(_links(text, defined))):
        if wanted(destination):
            line += data.count(b"\n", position, offset)
            position = offset
            yield line, destination


def _links(text: str, defined: dict[str, int]) -> Iterator[tuple[int, str]]:
    """The byte offset and the destination of each link."""
    for event, span in pyromark.events_with_range(text, options=_OPTIONS):
        match event:
            case {"Start": {"Link": dict(link)} | {"Image": dict(link)}}:
                destination = link["dest_url"]
                if link["link_type"] == "Inline":
                    yield span["start"], destination
                elif link["id"]:
                    yield defined.get(destination, span["start"]), destination
