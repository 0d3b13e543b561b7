"""Renders a skill's Markdown as HTML that runs nothing and loads nothing.

An agent reads the source, so what Markdown usually hides is shown: raw HTML and comments as
text, titles, and link definitions.
"""

import posixpath
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

import nh3
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape

from skillkit_registry.web.formatting import reveal

# Short text can expand: a table fills its missing cells, and a reference repeats its definition.
MAX_TABLE_CELLS = 100_000
MAX_LINK_CHARS = 1_000_000


class _Renderer(RendererHTML):
    """Each method renders the tokens of the type that it is named after."""

    def text(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return str(reveal(tokens[idx].content))

    def code_inline(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return f"<code>{reveal(tokens[idx].content)}</code>"

    def code_block(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        token = tokens[idx]
        caption = f"<small>{reveal(token.info)}</small>" if token.info.strip() else ""
        return f"<pre>{caption}<code>{reveal(token.content)}</code></pre>"

    def fence(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return self.code_block(tokens, idx)

    def image(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        """A link, since loading the image would tell its host who is reading."""
        token = tokens[idx]
        link = f'<a href="{escape(token.attrs["src"])}">Image: {reveal(token.content)}</a>'
        return link + _title(token)

    def link_open(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return f'{_title(tokens[idx])}<a href="{escape(tokens[idx].attrs["href"])}">'

    def definition(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        meta = tokens[idx].meta
        source = f"[{meta['label']}]: {unquote(meta['url'])} {meta['title']}"
        return f"<p><small>{reveal(source)}</small></p>"


_PARSER = MarkdownIt(
    "commonmark", {"html": False, "inline_definitions": True}, renderer_cls=_Renderer
).enable(["table", "strikethrough"])


def render(source: str, *, file_url: Callable[[str], str]) -> Markup | None:
    """Return HTML, or None if it would be too large. `file_url` links to the skill's files."""
    lines = source.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if len(lines) * max(line.count("|") for line in lines) > MAX_TABLE_CELLS:
        return None
    tokens = _PARSER.parse(source)
    inline = (child for token in tokens for child in token.children or ())
    if sum(len(str(value)) for each in inline for value in each.attrs.values()) > MAX_LINK_CHARS:
        return None

    def relink(_tag: str, attribute: str, value: str) -> str | None:
        if attribute != "href":
            return value
        try:
            target = urlsplit(value)
        except ValueError:
            return None
        if target.scheme:
            return value
        file = posixpath.normpath(unquote(target.path))
        inside = target.path and not target.netloc and file.split("/")[0] not in ("", "..")
        return file_url(file) if inside else None

    # The parser lets no HTML through. The sanitiser is there in case it ever does.
    clean = nh3.clean(
        _PARSER.renderer.render(tokens, _PARSER.options, {}),
        attributes={"a": {"href"}, "ol": {"start"}, "mark": {"title"}},
        attribute_filter=relink,
        url_schemes={"http", "https", "mailto"},
        link_rel="noopener noreferrer nofollow",
    )
    return Markup(clean)


def _title(token: Token) -> str:
    title = token.attrs.get("title")
    return f" <small>({reveal(str(title))})</small> " if title else ""
