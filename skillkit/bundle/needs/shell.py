"""Find the programs that shell text starts. The text need not be valid: examples seldom are."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from skillkit.bundle.needs.mention import Mention, Source
from skillkit.bundle.needs.programs import command_mentions

_TOKEN = re.compile(
    r"""(?P<blank>(?:[ \t]|\\\n)+|(?<![^\s;(])\#[^\n]*)
    |(?P<heredoc>(?<!<)<<-?[ \t]*["'\\]?(?P<delimiter>[A-Za-z_][\w-]*)["']?)
    |(?P<opaque>\$?\(\([^()]*(?:\([^()]*\)[^()]*)*\)\)|(?<==)\([^()]*\)
        |\[\[[ ][^\n]{0,300}?[ ]\]\]|\$\{[^{}\n]*\}|<[^\s<>()][^<>\n]{0,60}>|[<>]&|&>)
    |(?P<open>[$<>]?\()
    |(?P<close>\))
    |(?P<end>;;|&&|\|\||[;&|\n])
    |(?P<quote>")
    |(?P<text>(?<![A-Za-z])'[^']*'|\\.|[^\s"'\\;&|()<>$]+|.)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED_TOKEN = re.compile(r'(?P<open>\$\((?!\())|(?P<quote>")|(?P<text>\\.|[^"\\$]+|.)', re.DOTALL)
_FUNCTION = re.compile(r"^[ \t]*(?:function[ \t]+([\w:.-]+)|([\w:.-]+)[ \t]*\(\))", re.MULTILINE)


@dataclass
class _Level:
    """A level holds the command that is being read, at one depth of `$( )`."""

    words: list[list[str]] = field(default_factory=list)
    offset: int = 0
    in_word: bool = False
    in_quotes: bool = False
    in_case_pattern: bool = False

    def add(self, text: str, offset: int) -> None:
        if not self.words:
            self.offset = offset
        if not self.in_word:
            self.words.append([])
        self.words[-1].append(text)
        self.in_word = True

    def finish(self) -> Iterator[tuple[int, list[str]]]:
        words = ["".join(pieces) for pieces in self.words]
        self.words, self.in_word = [], False
        if words[:1] in (["case"], ["esac"]):
            self.in_case_pattern = words[0] == "case" and words[-1] == "in"
        elif words and not self.in_case_pattern:
            yield self.offset, words


def shell_mentions(source: Source) -> Iterator[Mention]:
    for line, words in shell_commands(source):
        yield from command_mentions(words, line)


def shell_functions(text: str) -> set[str]:
    """Return the names of the functions that `text` defines, which look like programs in use."""
    return {first or second for first, second in _FUNCTION.findall(text)}


def shell_commands(source: Source) -> Iterator[tuple[int, Sequence[str]]]:
    """Yield the line and the words of each simple command."""
    for offset, words in _Lexer(source.text).commands():
        yield source.line_at(offset), words


class _Lexer:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._levels = [_Level()]
        self._heredocs: list[str] = []

    def commands(self) -> Iterator[tuple[int, list[str]]]:
        while token := self._next_token():
            level = self._levels[-1]
            match token.lastgroup:
                case "blank":
                    level.in_word = False
                case "heredoc":
                    self._heredocs.append(token["delimiter"])
                case "quote":
                    level.in_quotes = not level.in_quotes
                    level.add("", token.start())
                case "open":
                    level.add("$", token.start())  # What the inner command prints is unknown.
                    self._levels.append(_Level())
                case "close" | "end":
                    yield from self._end_command(token[0])
                case _:
                    level.add(token[0].strip("'"), token.start())
        yield from self._levels[-1].finish()

    def _next_token(self) -> re.Match[str] | None:
        pattern = _QUOTED_TOKEN if self._levels[-1].in_quotes else _TOKEN
        if token := pattern.match(self._text, self._position):
            self._position = token.end()
        return token

    def _end_command(self, operator: str) -> Iterator[tuple[int, list[str]]]:
        level = self._levels[-1]
        yield from level.finish()
        if operator == ";;":
            level.in_case_pattern = True
        elif operator == "\n":
            self._skip_heredocs()
        elif operator == ")" and level.in_case_pattern:
            level.in_case_pattern = False
        elif operator == ")" and len(self._levels) > 1:
            self._levels.pop()

    def _skip_heredocs(self) -> None:
        for delimiter in self._heredocs:
            closing = re.compile(rf"^[ \t]*{delimiter}\b", re.MULTILINE)
            found = closing.search(self._text, self._position)
            self._position = found.end() if found else len(self._text)
        self._heredocs.clear()
