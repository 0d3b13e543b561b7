"""Renders a skill's Markdown as HTML that runs nothing and loads only the skill's own images.

An agent reads the source, so what Markdown usually hides is shown: raw HTML and comments as
text, titles, images' descriptions, link definitions, and destinations that lead nowhere.
"""

import posixpath
import re
from collections.abc import Sequence
from html.parser import HTMLParser
from itertools import pairwise
from typing import Any
from urllib.parse import unquote

import nh3
from markdown_it import MarkdownIt
from markdown_it.common.html_re import close_tag, open_tag
from markdown_it.renderer import RendererHTML
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape

from skillkit.bundle.frontmatter.document import with_line_feeds
from skillkit_registry.web.formatting import reveal, reveal_parts
from skillkit_registry.web.links import Anchors, LinkResolver

# Short text can expand: a table fills its missing cells, and a reference repeats its definition.
MAX_TABLE_CELLS = 100_000
MAX_LINK_CHARS = 1_000_000
MAX_TAG_CHARS = 1_000

_TAG = re.compile(f"{open_tag}|{close_tag}|<!--[^<>]*-->")
_CUSTOM_ID = re.compile(r"\{#([\w-]+)\}$")
_TASK = re.compile(r"\[([ xX])\] ")
_BLOCKS = {"p", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "blockquote"}
_ATTRIBUTES = {
    "*": {"class", "dir", "id"},
    "a": {"href", "name"},
    "div": {"role", "tabindex", "aria-label"},
    "img": {"src", "alt", "width", "loading"},
    "input": {"type", "checked", "disabled", "aria-label"},
    "mark": {"title"},
    "ol": {"start"},
}


def render(source: str, links: LinkResolver, *, frontmatter: str = "") -> Markup | None:
    """Return HTML for a page that has its own `h1`, or None if it would be too large."""
    lines = with_line_feeds(source).split("\n")
    if len(lines) * max(line.count("|") for line in lines) > MAX_TABLE_CELLS:
        return None
    tokens = _PARSER.parse(source)
    inline = (child for token in tokens for child in token.children or ())
    if sum(len(str(value)) for each in inline for value in each.attrs.values()) > MAX_LINK_CHARS:
        return None
    if frontmatter:
        tokens.insert(0, Token("fence", "code", 0, content=frontmatter, info="frontmatter"))
    anchors = _add_anchors(tokens)
    _nest_headings(tokens)
    _adapt_blocks(tokens)
    # The renderer lets no HTML through. The sanitiser is there in case it ever does.
    clean = nh3.clean(
        _Renderer(links, anchors).render(tokens, _PARSER.options, {}),
        tags=nh3.ALLOWED_TAGS | {"input"},
        attributes=_ATTRIBUTES,
        url_schemes={"http", "https", "mailto"},
        link_rel="noopener noreferrer nofollow",
    )
    return Markup(clean)


class _TagParser(HTMLParser):
    """Copies a start tag's name and attributes to its token."""

    def __init__(self, token: Token) -> None:
        super().__init__()
        self._token = token

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._token.tag = tag
        self._token.attrs = {name: value for name, value in reversed(attrs) if value}


def _html_tag(state: StateInline, is_lookahead: bool) -> bool:
    """Read a raw tag. The parser's own rule takes quadratic time on comments that never end."""
    match = _TAG.match(state.src, state.pos, min(state.posMax, state.pos + MAX_TAG_CHARS))
    if not match:
        return False
    if not is_lookahead:
        token = state.push("html_inline", "", 0)
        token.content = match[0]
        _TagParser(token).feed(match[0])
    state.pos = match.end()
    return True


_PARSER = MarkdownIt("commonmark", {"html": False, "inline_definitions": True})
_PARSER.enable(["table", "strikethrough"]).inline.ruler.at("html_inline", _html_tag)


def _add_anchors(tokens: Sequence[Token]) -> Anchors:
    """Give an `id` to each heading, and to each raw tag that names a place."""
    anchors = Anchors()
    for before, token in pairwise(tokens):
        children = token.children or []
        if before.type == "heading_open":
            text = "".join(it.content for it in children if it.type in ("text", "code_inline"))
            if anchor := anchors.add_heading(text):
                before.attrs["id"] = anchor
            if custom := _CUSTOM_ID.search(text):  # Not GitHub's, but common: `## Title {#name}`
                children.append(Token("html_inline", "a", 0, attrs={"id": custom[1]}))
        for tag in (child for child in children if child.type == "html_inline"):
            names = [tag.attrs.get("id"), tag.tag == "a" and tag.attrs.get("name")]
            tag.meta["ids"] = [it for name in names if name and (it := anchors.add(str(name)))]
    return anchors


def _nest_headings(tokens: Sequence[Token]) -> None:
    """Put the headings under the page's `h1`, with no level skipped. A class keeps their look."""
    outer: list[str] = []
    for index, token in enumerate(tokens):
        if token.type != "heading_open":
            continue
        if tokens[index + 1].content:
            outer = [*(tag for tag in outer if tag < token.tag), token.tag]
            token.attrs["class"] = token.tag
            token.tag = f"h{min(len(outer) + 1, 6)}"
        else:
            token.tag = "p"
        tokens[index + 2].tag = token.tag


def _adapt_blocks(tokens: Sequence[Token]) -> None:
    """Mark up direction, table cells and tasks."""
    for index, token in enumerate(tokens):
        # `auto` ignores the text of any child that has a `dir`, so only the outermost has one.
        if token.nesting == 1 and token.level == 0 and token.tag in _BLOCKS:
            token.attrs["dir"] = "auto"
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).replace("text-align:", "align-")
        if token.type == "th_open" and not tokens[index + 1].content:
            token.tag = tokens[index + 2].tag = "td"
        starts_item = index > 1 and tokens[index - 2].type == "list_item_open"
        if starts_item and token.children and (task := _TASK.match(token.content)):
            first = token.children[0]
            if first.content.startswith(task[0]):
                first.content = first.content.removeprefix(task[0])
                token.children.insert(0, Token("task", "input", 0, markup=task[1]))


class _Renderer(RendererHTML):
    """Each public method renders the tokens of the type that it is named after."""

    def __init__(self, links: LinkResolver, anchors: Anchors) -> None:
        super().__init__()
        self._links, self._anchors = links, anchors
        self._link_end: str | None = None  # What will close the link that is open.

    def renderInline(self, tokens: Sequence[Token], *rest: Any) -> str:  # noqa: N802
        texts = [token.content or ("\n" if token.tag == "br" else "") for token in tokens]
        for token, shown in zip(tokens, reveal_parts(texts), strict=True):
            token.meta["shown"] = shown
        return super().renderInline(tokens, *rest)

    def heading_open(self, tokens: Sequence[Token], idx: int, *rest: Any) -> str:
        anchor = tokens[idx].attrs.get("id")
        return self.renderToken(tokens, idx, *rest) + (self._alias(str(anchor)) if anchor else "")

    def text(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return str(tokens[idx].meta["shown"])

    def code_inline(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return f'<code dir="ltr">{self.text(tokens, idx)}</code>'

    def code_block(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        token = tokens[idx]
        caption = f"<small>{reveal(token.info)}</small>" if token.info.strip() else ""
        [code] = reveal_parts([token.content], verbatim=True)
        end = '<span class="end"><br></span>'
        return f'<div class="code" dir="ltr">{caption}<pre><code>{code}</code>{end}</pre></div>'

    def fence(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return self.code_block(tokens, idx)

    def table_open(self, *_: Any) -> str:
        return '<div class="scroll" dir="auto" role="group" aria-label="Table" tabindex="0"><table>'

    def table_close(self, *_: Any) -> str:
        return "</table></div>"

    def task(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        state = 'aria-label="To do"' if tokens[idx].markup == " " else 'aria-label="Done" checked'
        return f'<input type="checkbox" disabled {state}>'

    def html_inline(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        token = tokens[idx]
        places = "".join(
            f'<span id="{escape(each)}">{self._alias(each)}</span>' for each in token.meta["ids"]
        )
        shown = self.text(tokens, idx)
        figure = token.tag == "img" and self._figure(token, str(token.attrs.get("alt", "")), shown)
        return places + (figure or shown)

    def image(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        token = tokens[idx]
        caption, source = f"Image: {self.text(tokens, idx)}", str(token.attrs["src"])
        if figure := self._figure(token, token.content, caption if token.content else ""):
            return figure + _note(token.attrs.get("title"))
        # Any other image is a link, since loading it would tell its host who is reading.
        href = self._link_end is None and self._links.link(source, self._anchors)
        link = f'<a href="{escape(href)}">{caption}</a>' if href else caption + _target(source)
        return link + _note(token.attrs.get("title"))

    def link_open(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        token = tokens[idx]
        destination, title = str(token.attrs["href"]), _note(token.attrs.get("title"))
        if not (href := self._links.link(destination, self._anchors)):
            self._link_end = _target(destination) + title
            return ""
        is_empty = tokens[idx + 1].type == "link_close"
        self._link_end = f"{reveal(unquote(destination)) if is_empty else ''}</a>{title}"
        return f'<a href="{escape(href)}">'

    def link_close(self, *_: Any) -> str:
        end, self._link_end = self._link_end, None
        return end or ""

    def definition(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        meta = tokens[idx].meta
        source = f"[{meta['label']}]: {unquote(meta['url'])} {meta['title']}"
        return f"<p><small>{reveal(source)}</small></p>"

    def _alias(self, anchor: str) -> str:
        """Return a target for a plain `#name`. A browser prefers any `id` of the page to it."""
        if self._link_end is not None:  # An `a` would end the link that it is in.
            return ""
        return f'<a name="{escape(self._anchors.names[anchor])}"></a>'

    def _figure(self, token: Token, alt: str, caption: str) -> str | None:
        """Return one of the skill's own images above its caption, or None for any other."""
        source, width = str(token.attrs.get("src", "")), str(token.attrs.get("width", ""))
        if not (address := self._links.image(source)):
            return None
        size = f' width="{width}"' if width.isdecimal() else ""
        name = escape(alt.strip() or posixpath.basename(unquote(source)))
        image = f'<img src="{escape(address)}" alt="{name}"{size} loading="lazy">'
        return f'<span class="figure">{image}<small>{caption}</small></span>'


def _target(destination: str) -> str:
    return _note(unquote(destination))


def _note(text: object) -> str:
    return f" <small>({reveal(str(text))})</small>" if text else ""
