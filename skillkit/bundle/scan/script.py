"""Reads a script roughly, in any common language, to tell what runs from what is only text.

No parser is used, since a script may be in any language and need not be valid. Whatever is not
recognised as text counts as code.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, field
from typing import Literal

Syntax = Literal["python", "c", "shell"]
Place = Literal["call", "collection", "block"]
"""What the innermost brackets hold: arguments, the items of a list or a map, or statements."""

_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?"""
_SHARED = r"|(?P<name>[A-Za-z_][\w.]*+)|(?P<open>[(\[{])|(?P<close>[)\]}])|\\\r?."
_TOKENS = {
    "python": r"(?P<comment>#[^\r\n]*)"
    r"""|(?P<string>(?i:[rbfu]{0,2})(?:(?P<triple>'''|\"\"\")(?:\\.|(?!(?P=triple)).)*+(?P=triple)?"""
    rf"|{_QUOTED}))|(?P<end>[;\n]|\r(?!\n))",
    "c": r"(?P<comment>(?<![^\s;,{}()])(?://[^\r\n\u2028\u2029]*|/\*.*?(?:\*/|\Z)))"
    rf"|(?P<string>`(?:[^`\\]|\\.)*+`?|{_QUOTED})|[=+|?,]\s*+|(?P<end>;|\n(?![ \t]*+[.?:+|]))",
    "shell": r"(?P<comment>(?<![^\s;])(?<!\\\s)#[^\n]*|<#\s.*?(?:#>|\Z))"
    r"""|(?P<string>'[^']*+'?|"(?:[^"\\]|\\.)*+"?|\$\{[^}\n]*+\}?|[a-z]{2,5}://[^\s"'`;|&()<>]*+"""
    r"""|<<(?<!<<<)-?[ ]?["']?(?P<word>[A-Za-z_]\w*+).*?(?:\n[ \t]*+(?P=word)\b|\Z))"""
    r"|(?P<end>[;\n]|\r(?!\n)|&&|\|\||(?<![<>])&(?!>))|\|\s*+",
}
# Calls that show, compare or look up their arguments, and so never act on them.
_INERT_CALL = re.compile(
    r"print|echo|(?:console|logging|_?log(?:ger)?)\.\w+|(?:sys|process)\.(?:exit|std\w+\.write)"
    r"|(?:\w+\.)*(?:\w*(?:Error|Exception|Exit)|register_namespace|QName|\w+NS)"
    r"|re\.(?:compile|match|fullmatch|search|findall|finditer)"
    r"|.+\.(?:(?:starts|ends)[wW]ith|includes|find|findall|findtext|iter|iterfind|xpath)"
)
_HELP_CALL = re.compile(r".*\b(?:ArgumentParser|add_parser|add_argument|[oO]ption|[aA]rgument)")
_HELP_KEYWORD = re.compile(r"\b(?:help|description|epilog|usage) *= *\Z")
# String methods whose first argument is only looked for, and is no part of the result.
_SEARCH_CALL = re.compile(
    r"(?!(?:str|shlex|re|.*path)\.).+\.(?:replace(?:All)?|remove(?:pre|suf)fix|[lr]?strip|r?split"
    r"|index(?:Of)?|count)"
)
_ADDRESS = re.compile(r"""\w?["'`]\w+://\S*""")
_PROGRAM = re.compile(r"\s*+(?:(?:then|else|do|\{|[^\s()]{1,80}\))\s++)?([\w-]++)\s")
_PRINTS = re.compile(r"(?i)(?:echo|printf|write-\w+|cat\s+<)[\s<]")
_OPENS_FUNCTION = re.compile(r"\s*+\w++ ?\(\)\s*+\{")
# This is a shell function in which nothing is left once its messages are blanked.
_LOG_FUNCTION = re.compile(r"\b(\w++) ?\(\)\s*+\{(?:[\s;]|(?:exit|return) \d)*+\}(?= *[\r\n])")
# What makes the shell do more with a message than show it.
_ACTS = re.compile(r"[|(`]|>(?!&2)|\s-v\s")
_SUBSTITUTES = re.compile(r"\$\(|(?<!\\)`|\A<<[^\n]*[|>](?!&2)")
_TEMPLATE = re.compile(r"(?i)`|r?f")
_INTERPOLATES_CALL = re.compile(r"\{[^{}(\n]{1,200}\(")
_DEFINED = re.compile(r"\b(?:def|function|as)\s+(\w+)|\b(\w++)\s*+(?:=(?!=)|\(\)\s*\{)")
_RUNS_COMMANDS = re.compile(
    r"(?i)(?<!\w)(?:subprocess|child_process|pexpect|system|popen|exec\w*|spawn\w*|eval|command"
    r"|(?:run_?)?(?:sh|bash|shell|cmd|command)|run)\s*[.(]"
)
_SENTENCE = re.compile(r"""\w{0,2}["'`]++\s*+(?![~/$]|\w+://)(?:\S++\s++){3}\S""")
_LOADS = re.compile(r"\bsrc=|@import\b")
_BEFORE_OBJECT = re.compile(r"(?:[=(,:\[?]|\b(?:return|default|const|let|var|import))\s*\Z")
_BEFORE_BODY = re.compile(r"(?:\bfunction (\w++)|\b(\w++) ?\(\))\s*+\Z")
_CAPTURED = re.compile(r"(?:\$\(|`)\s*+(\w+)")
_NEARBY = 80


@dataclass(frozen=True)
class StringLiteral:
    start: int
    end: int
    place: Place


@dataclass
class _Bracket:
    kind: Place
    is_inert: bool = False
    takes_help: bool = False
    is_search: bool = False
    is_captured: bool = False
    """This is true of the body of a shell function whose output is used as a value."""


@dataclass
class Script:
    """A script's `code`, which is its text with comments and messages blanked, and its parts."""

    syntax: Syntax
    code: str = ""
    runs_commands: bool = True
    statement_ends: list[int] = field(default_factory=list)
    literals: list[StringLiteral] = field(default_factory=list)

    def is_code(self, offset: int) -> bool:
        return self.code[offset] != " "

    def statement_at(self, offset: int) -> int:
        return bisect_right(self.statement_ends, offset)

    def literal_at(self, offset: int) -> StringLiteral | None:
        index = bisect_right(self.literals, offset, key=lambda literal: literal.start)
        return self.literals[index - 1] if index and offset < self.literals[index - 1].end else None


def read_script(text: str, syntax: Syntax) -> Script:
    script = _Reader(text, syntax).read()
    if syntax == "shell" and (loggers := set(_LOG_FUNCTION.findall(script.code))):
        return _Reader(text, syntax, loggers).read()
    return script


class _Reader:
    def __init__(self, text: str, syntax: Syntax, loggers: Set[str] = frozenset()) -> None:
        self._text, self._script = text, Script(syntax)
        self._brackets: list[_Bracket] = []
        self._blanks: list[tuple[int, int]] = []
        self._sentences: list[tuple[int, int]] = []
        self._first_literal = self._statement_start = 0
        # A script may give `print` or `echo` a meaning of its own.
        self._redefined = Counter(name for names in _DEFINED.findall(text) for name in names)
        self._captured = set(_CAPTURED.findall(text))
        self._loggers = {name for name in loggers if self._redefined[name] == 1}

    def read(self) -> Script:
        script, callee = self._script, ("", 0)
        for token in re.finditer(_TOKENS[script.syntax] + _SHARED, self._text, re.DOTALL):
            match token.lastgroup:
                case "comment":
                    self._blanks.append(token.span())
                case "string":
                    self._string(token)
                case "name":
                    callee = self._text[token.start() - 1 : token.start()] + token[0], token.end()
                    if self._is_inert and not self._text.startswith("(", token.end()):
                        self._blanks.append(token.span())
                case "open":
                    self._open(token, callee[0] if callee[1] == token.start() else "")
                case "close":
                    del self._brackets[-1:]
                case "end" if not self._brackets or self._brackets[-1].kind == "block":
                    self._end_statement(token.start(), token.end())
        self._end_statement(len(self._text), len(self._text))
        code = _blanked(self._text, self._blanks)
        terse = _blanked(code, self._sentences)
        script.runs_commands = script.syntax == "shell" or any(
            self._is_run(call.start()) for call in _RUNS_COMMANDS.finditer(terse)
        )
        # In a script that starts no program, a sentence or a template is never run.
        script.code = code if script.runs_commands else terse
        return script

    def _is_run(self, offset: int) -> bool:
        """Return whether a call is outside any string, or is in a template."""
        literal = self._script.literal_at(offset)
        return not literal or bool(_TEMPLATE.match(self._text, literal.start))

    @property
    def _is_inert(self) -> bool:
        return bool(self._brackets) and self._brackets[-1].is_inert

    def _string(self, token: re.Match[str]) -> None:
        innermost = self._brackets[-1].kind if self._brackets else "block"
        self._script.literals.append(StringLiteral(*token.span(), innermost))
        is_template = _TEMPLATE.match(token[0])
        if self._script.syntax == "shell" or (is_template and _INTERPOLATES_CALL.search(token[0])):
            return
        if self._is_inert or self._is_docstring(token) or self._is_only_named(token):
            self._blanks.append(token.span())
        elif _SENTENCE.match(token[0]) and not _LOADS.search(token[0]):
            self._sentences.append(token.span())

    def _is_docstring(self, token: re.Match[str]) -> bool:
        return (
            self._script.syntax == "python"
            and token.start() - self._statement_start < _NEARBY
            and not self._text[self._statement_start : token.start()].strip()
            and not self._text[token.end() : token.end() + 1].strip()
        )

    def _is_only_named(self, token: re.Match[str]) -> bool:
        """Return whether an argument is an option's help, or an address to look for in a string."""
        if not self._brackets:
            return False
        call, lead = self._brackets[-1], self._text_before(token)
        if call.is_search:
            return lead.rstrip().endswith("(") and bool(_ADDRESS.fullmatch(token[0]))
        return call.takes_help and bool(_HELP_KEYWORD.search(lead))

    def _text_before(self, token: re.Match[str]) -> str:
        return self._text[max(token.start() - _NEARBY, 0) : token.start()]

    def _open(self, token: re.Match[str], callee: str) -> None:
        syntax, start = self._script.syntax, token.start()
        if token[0] == "{" and syntax != "python":
            lead = self._text_before(token)
            bracket = _Bracket("collection" if _BEFORE_OBJECT.search(lead) else "block")
            if syntax == "shell" and (function := _BEFORE_BODY.search(lead)):
                bracket.is_captured = (function[1] or function[2]) in self._captured
        elif token[0] == "(" and (callee or self._text[start - 1 : start] in (")", "]", "$")):
            name = f"_{callee}" if callee.startswith(".") else re.sub(r"^\W", "", callee)
            is_own = name.rpartition(".")[2] in self._redefined
            bracket = _Bracket(
                "call",
                is_inert=not is_own and bool(_INERT_CALL.fullmatch(name)),
                takes_help=not is_own and bool(_HELP_CALL.fullmatch(name)),
                is_search=not is_own and bool(_SEARCH_CALL.fullmatch(name)),
            )
        else:
            bracket = _Bracket("collection")
        if bracket.kind == "collection":
            bracket.is_inert = self._is_inert
        self._brackets.append(bracket)

    def _end_statement(self, end: int, next_start: int) -> None:
        script, start = self._script, self._statement_start
        if script.syntax == "shell" and not (self._brackets and self._brackets[-1].is_captured):
            if opening := _OPENS_FUNCTION.match(self._text, start, end):
                start = opening.end()
            if self._only_prints(start, end):
                self._blanks.append((start, end))
        script.statement_ends.append(next_start)
        self._statement_start, self._first_literal = next_start, len(script.literals)

    def _only_prints(self, start: int, end: int) -> bool:
        if not (command := _PROGRAM.match(self._text, start, end)):
            return False
        is_echo = command[1] not in self._redefined and _PRINTS.match(self._text, command.start(1))
        if not is_echo and command[1] not in self._loggers:
            return False
        position = command.end() - 1
        for literal in self._script.literals[self._first_literal :]:
            quoted = self._text[literal.start : literal.end]
            if _ACTS.search(self._text, position, literal.start) or (
                not quoted.startswith("'") and _SUBSTITUTES.search(quoted)
            ):
                return False
            position = max(position, literal.end)
        return not _ACTS.search(self._text, position, end)


def _blanked(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, position = [], 0
    for start, end in sorted(spans):
        if end > position:
            pieces += [text[position:start], " " * (end - max(start, position))]
            position = end
    return "".join([*pieces, text[position:]])
