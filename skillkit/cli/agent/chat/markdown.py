"""Renders Markdown that arrives in pieces as lines for a terminal."""

from typing import ClassVar

from markdown_it import MarkdownIt
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from skillkit.cli.output import printable

# Each of the rules left out would hide some of the text, such as the <int> of List<int>.
_PARSER = (
    MarkdownIt("commonmark", {"html": False})
    .enable(["strikethrough", "table"])
    .disable(["image", "reference"])
)


class BlockSplitter:
    """Splits a stream into the blocks that are final, and the one that may still change."""

    def __init__(self) -> None:
        self.unfinished = ""
        self._look_again_at = 0

    def add(self, text: str) -> str:
        """Return the Markdown that `text` makes final, if any."""
        self.unfinished += text
        if "\n" not in text or len(self.unfinished) < self._look_again_at:
            return ""
        # Half a line proves nothing: "2" is a paragraph, but "2. x" goes on with a list.
        lines = self.unfinished.split("\n")
        tokens = _PARSER.parse("\n".join(lines[:-1]).replace("\r", " "))
        last = max((token.map[0] for token in tokens if token.map and not token.level), default=0)
        self.unfinished = "\n".join(lines[last:])
        # Parsing a long block again at each of its lines would take quadratic time.
        self._look_again_at = len(self.unfinished) * 9 // 8
        return "".join(f"{line}\n" for line in lines[:last])

    def flush(self) -> str:
        rest, self.unfinished, self._look_again_at = self.unfinished, "", 0
        return rest

    def preview(self, height: int, width: int) -> str:
        """Return enough of the unfinished block to fill a screen, however long the block is."""
        lines = self.unfinished.split("\n")
        if len(lines) > height + 2:
            # Its first lines say what it is: a fence, or a table's head.
            lines = lines[:2] + lines[-height:]
        return "\n".join(line[-height * width :] for line in lines)


def render(source: str, console: Console, style: str = "none") -> list[Text]:
    """Return untrusted Markdown as styled lines, with no blank one at either end."""
    lines = []
    for segments in console.render_lines(_Markdown(printable(source), style), pad=False):
        # Printable once more, as an entity such as &#x202e; has only now become a character.
        line = Text.assemble(*((printable(part.text), part.style or "") for part in segments))
        line.rstrip()
        lines.append(line)
    filled = [number for number, line in enumerate(lines) if line]
    return lines[filled[0] : filled[-1] + 1] if filled else []


class _Heading(markdown.Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class _Code(markdown.CodeBlock):
    """A code block with no margin or background, so that it can be copied as it is."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Syntax(str(self.text).rstrip(), self.lexer_name, theme="ansi_dark", word_wrap=True)


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                table.show_edge = False
                for column in table.columns:
                    column.overflow = "fold"  # By default, a long word loses its end.
            yield table


class _Markdown(markdown.Markdown):
    elements: ClassVar[dict[str, type[markdown.MarkdownElement]]] = {
        **markdown.Markdown.elements,
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }

    def __init__(self, source: str, style: str) -> None:
        # A hyperlink would hide where it leads, so addresses are written out.
        super().__init__("", style=style, hyperlinks=False)
        self.parsed = _PARSER.parse(source)
        for token in self.parsed:
            for child in token.children or ():
                if child.type == "softbreak":
                    child.type = "hardbreak"
