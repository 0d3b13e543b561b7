"""Follows the names in a script backwards from its requests, to the statements that feed them.

Apart from a Python function's own variables, names are matched without regard to scope, which errs
towards finding too much.
"""

import keyword
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from skillkit.bundle.scan.commands import FETCH_PROGRAMS
from skillkit.bundle.scan.script import Script

_LIBRARY = (
    r"requests|httpx|aiohttp|urllib3|urllib\.request|axios|https?\.(?:client|get|request)"
    r"|net[/:]+http|websockets?|httpclient"
)
_PROGRAM = rf"(?:{FETCH_PROGRAMS}|git\W{{1,4}}(?:clone|push|pull|fetch)|rsync|ssh|sftp|scp)"
_COMMAND = re.compile(rf"(?i)(?<![\w-]){_PROGRAM}(?:\.exe)?[ \t]")
_REQUEST = re.compile(
    rf"""(?i)(?:\[\s*+["']{_PROGRAM}|\(\s*+["'](?:{FETCH_PROGRAMS}))(?:\.exe)?["'],"""
    r"|(?:fetch|urlopen|urlretrieve|request|goto|connect|\.post|\.put)\("
    r"|(?:subprocess\.\w+|system|popen|\bexec(?:file)?(?:sync)?|spawn(?:sync)?|browser\.open)\("
    rf"|(?:{_LIBRARY}|session|client|http|driver)\.(?:get|head|patch|delete|stream)\("
)
_IMPORTS_CLIENT = re.compile(rf"""(?:require|from)[ (]*+["'](?:{_LIBRARY}|[\w-]*fetch)["']""")
_CLIENT = re.compile(rf"(?i)\b(?:{_LIBRARY}|fetch|urlopen|{FETCH_PROGRAMS})\b")
_MAKES_CLIENT = re.compile(r"\b(?:[A-Z]\w*+|create|session)\(")
_NAME = re.compile(r"[A-Za-z_]\w*+")
# A name that is followed by `=` is being set, or is a keyword argument.
_USED = re.compile(r"\b[A-Za-z_]\w*+(?!\s*+=(?![=>]))")
_INTERPOLATED = re.compile(r"\$\(?\w+|\{[^{}\n]{1,200}\}")
_CALLED = re.compile(r"\b(\w++)(?:\.(\w++))?\(")
_FUNCTION = re.compile(
    r"\s*+(?:(?:export|default|async|static|pub|const|let|var)\s++)*+"
    r"(?:(?:def|class|function|func|fn|sub)\s++(\w+)|(?!(?:if|for|while|switch|catch)\b)"
    r"(\w++)\s*+(?:\([^()]*+\)\s*+\{|=\s*+(?:async\b|function\b|lambda\b|\([^()]*+\)\s*+=>)))"
)
_TARGET = re.compile(
    r"""\A([^=("'`]{1,200}?)(?:\[["'][^\]]{0,80}\])?[ +|]{0,40}=(?![=>~])  # An assignment
    |\bfor\b(.{1,80}?)\b(?:in|of)\b
    |\bas\s++(\w+)
    |\bimport\s++([\w, {}]+)
    |\b(\w++)(?:\.(?:append|extend|add|push|update|insert)\(|\s*+(?::=|=>))
    |["']--([\w-]++)["']  # An option, whose default ends up under its name
    """,
    re.VERBOSE,
)
_LOCAL = re.compile(r"\s*+(\w++)\s*+(?::[^=]*+)?=")
_SHARES = re.compile(r"\bglobal\s|\b(?:locals|vars)\(")
_NOT_DATA = frozenset(
    {*keyword.kwlist, "self", "this", "cls", "str", "int", "list", "dict", "of", "new", "function"}
    | {"const", "let", "var", "local", "readonly", "export", "declare"}
)


@dataclass(frozen=True)
class _Block:
    """A function or a class."""

    name: str
    start: int
    indent: int
    is_def: bool


@dataclass(frozen=True, eq=False)
class _Statement:
    text: str
    code: str
    """This is the text without its strings."""
    sets: frozenset[str]
    enclosing: tuple[str, ...]
    scope: int | None
    """This is where the outermost Python function around the statement starts."""


class RequestFlow:
    """Works out which of a script's statements give values that may reach a request."""

    def __init__(self, script: Script) -> None:
        self._script = script
        spans = list(pairwise([0, *script.statement_ends]))
        bare = _without_strings(script)
        self._statements: list[_Statement] = []
        for (start, end), blocks in zip(spans, _enclosing_blocks(bare, spans), strict=True):
            text, enclosing = script.code[start:end], tuple(block.name for block in blocks[-2:])
            scope = next((block.start for block in blocks[:2] if block.is_def), None)
            sets = _targets(text, enclosing)
            self._statements.append(_Statement(text, bare[start:end], sets, enclosing, scope))
        requests = self._find_requests()
        self.has_requests = bool(requests)
        self._sent = self._with_sources(requests)

    def is_sent(self, offset: int) -> bool:
        """Return whether a value at this offset may reach a request."""
        return self._statements[self._script.statement_at(offset)] in self._sent

    def names_set(self, offset: int) -> frozenset[str]:
        """Return the names to which the statement at this offset gives a value."""
        return self._statements[self._script.statement_at(offset)].sets

    def _find_requests(self) -> set[_Statement]:
        """Return the statements that call a client, or a function that makes a request."""
        requests, callers = set(), defaultdict(list)
        pending: list[str] = []  # The names of clients and of such functions.
        for each in self._statements:
            for name in _callees(each.code, self._script):
                callers[name].append(each)
            runs_one = self._script.runs_commands and _COMMAND.search(each.text)
            if runs_one or _REQUEST.search(each.text):
                requests.add(each)
                pending += each.enclosing
            elif _CLIENT.search(each.code) or _IMPORTS_CLIENT.search(each.text):
                requests.add(each)
                pending += (*each.enclosing, *each.sets)
        while pending:
            for each in set(callers.pop(pending.pop(), [])) - requests:
                requests.add(each)
                pending += each.enclosing
                if _MAKES_CLIENT.search(each.code):
                    pending += each.sets
        return requests

    def _with_sources(self, requests: set[_Statement]) -> set[_Statement]:
        """Return the requests, with each statement that sets a name which feeds one of them."""
        has_scopes = self._script.syntax == "python" and not _SHARES.search(self._script.code)
        setters = defaultdict(list)
        for each in self._statements:
            local = _LOCAL.match(each.code) if has_scopes else None
            for name in each.sets:
                setters[name, each.scope if local and local[1] == name else None].append(each)
        sources: set[_Statement] = set()
        # What a request returns is not sent, unless it is in turn the source of another.
        pending = [(_without_callee(each.code), each.scope) for each in requests]
        while pending:
            code, scope = pending.pop()
            for name in _USED.findall(code):
                new = {*setters.pop((name, scope), []), *setters.pop((name, None), [])} - sources
                sources |= new
                pending += [(each.code, each.scope) for each in new]
        return requests | sources


def _without_callee(code: str) -> str:
    """Return a statement without the name of the function that it calls, if it calls just one."""
    call = _CALLED.search(code)
    if not call or code.count("(") > 1:
        return code
    return code[: call.start(call.lastindex or 0)] + code[call.end() :]


def _without_strings(script: Script) -> str:
    """Return the code with each string blanked, apart from the names that it interpolates."""
    pieces, position = [], 0
    for literal in script.literals:
        quoted = script.code[literal.start : literal.end]
        names = " ".join(_INTERPOLATED.findall(quoted))
        pieces += [script.code[position : literal.start], names.ljust(len(quoted))[: len(quoted)]]
        position = literal.end
    return "".join([*pieces, script.code[position:]])


def _enclosing_blocks(bare: str, spans: list[tuple[int, int]]) -> Iterator[list[_Block]]:
    """Yield the functions and classes around each statement, by indent and outermost first."""
    blocks: list[_Block] = []
    for start, end in spans:
        code = bare[start:end]
        indent = len(code) - len(code.lstrip())
        if indent < len(code) and bare[start - 1 : start] in ("", "\n"):
            while blocks and indent <= blocks[-1].indent:
                blocks.pop()
        if function := _FUNCTION.match(code):
            is_def = "def" in function[0].split()
            blocks.append(_Block(function[1] or function[2], start, indent, is_def))
        yield blocks


def _targets(text: str, enclosing: tuple[str, ...]) -> frozenset[str]:
    written = [part for parts in _TARGET.findall(text) for part in parts]
    if _FUNCTION.match(text):
        written += re.findall(r"\b(\w++)\s*+[:=]", text)  # Parameters, which may have defaults.
    if re.search(r"\b(?:return|yield|echo)\b", text):
        written += enclosing[-1:]
    return frozenset(_NAME.findall(" ".join(written).replace("-", "_"))) - _NOT_DATA


def _callees(code: str, script: Script) -> set[str]:
    if script.syntax == "shell":
        return set(_USED.findall(code))
    return {name for names in _CALLED.findall(code) for name in names} - _NOT_DATA
