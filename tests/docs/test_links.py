"""A reader can get to every page, and every link inside the project leads somewhere."""

import re
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import DOCS, PAGES, name_of, tokens
from tests.support.command import CHECKOUT


def links(page):
    """Each relative link or image, as a file and an anchor."""
    for child in (child for token in tokens(page) for child in token.children or []):
        if address := child.attrs.get("href") or child.attrs.get("src"):
            url = urlsplit(address)
            if not url.scheme:
                target = (page.parent / unquote(url.path)).resolve() if url.path else page
                yield target, unquote(url.fragment)


def anchors(page):
    """As GitHub makes them from the headings."""
    return {
        re.sub(r"[^\w\- ]", "", "".join(part.content for part in title.children))
        .lower()
        .replace(" ", "-")
        for opening, title in pairwise(tokens(page))
        if opening.type == "heading_open"
    }


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_and_anchors_resolve(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    listed = {target for target, _ in links(index)}
    assert set(DOCS.glob("*.md")) - listed == {index}


def test_the_pages_that_the_source_names_exist():
    sources = [*(CHECKOUT / "skillkit").rglob("*.py"), *(CHECKOUT / "registry").rglob("*.py")]
    named = {name for path in sources for name in re.findall(r"docs/[\w-]+\.md", path.read_text())}
    assert "docs/configuration.md" in named
    assert {name for name in named if not (CHECKOUT / name).exists()} == set()
