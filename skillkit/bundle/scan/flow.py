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
    r"|(?:fetch|urlopen|urlretrieve|request|goto|connect|\.post|\.put)\(|\.src *=(?!=)"
    r"|(?:subprocess\.\w+|system|popen|\bexec(?:file)?(?:sync)?|spawn(?:sync)?|browser\.open)\("
    rf"|(?:{_LIBRARY}|session|client|http|driver)\.(?:get|head|patch|delete|stream)\("
)
_IMPORTS_CLIENT = re.compile(rf"""(?:require|from)[ (]*+["'](?:{_LIBRARY}|[\w-]*fetch)["']""")
_CLIENT = re.compile(rf"(?i)\b(?:{_LIBRARY}|fetch|urlopen|{FETCH_PROGRAMS})\b")
_MAKES_CLIENT = re.compile(r"\b(?:[A-Z]\w*+|create|session)\(")
_NAME = re.compile(r"[A-Za-z_]\w*+")
# A name that is followed by `=` is being set, or is a keyword argument.
_USED = re.compile(r"(\.?)\b([A-Za-z_]\w*+)(?!\s*+=(?![=>]))")
_INTERPOLATED = re.compile(r"\$\(?\w+|\{[^{}\n]{1,200}\}")
_CALLED = re.compile(r"\b(\w++(?:\.\w++)?)\(")
_CALLBACK = re.compile(r"\b(?:map|flatMap|forEach|then|submit)\(\s*+(?:\w++\.)?(\w+)")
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
_BINDING = re.compile(
    r"\s*+(?!(?:else|try|except|finally)\b)(for )?(\w++(?:, *\w++)*+)"
    r"(?(1) in\b|(?::[^=(]*+| *)=(?!=))"
)
_ATTRIBUTE = re.compile(r"\.(\w+)")
_SHARES_VARIABLES = re.compile(r"\bglobal\s|\b(?:locals|vars)\(")
_NOT_DATA = frozenset(
    {*keyword.kwlist, "self", "this", "cls", "str", "int", "list", "dict", "of", "new", "function"}
    | {"const", "let", "var", "local", "readonly", "export", "declare"}
)


# A name and its scope, which is None unless it is a Python function's own.
_Variable = tuple[str, int | None]


@dataclass(frozen=True)
class _Block:
    """A function or a class."""

    name: str
    indent: int
    scope: int | None


@dataclass(frozen=True, eq=False)
class _Statement:
    text: str
    code: str
    """This is the text without its strings, and without the names that it defines."""
    sets: frozenset[str]
    binds: list[str]
    """These are the variables that a Python assignment or loop makes local."""
    enclosing: tuple[str, ...]
    scope: int | None
    """This is where the outermost Python function around the statement starts."""

    @property
    def uses(self) -> list[_Variable]:
        return [(name, None if dot else self.scope) for dot, name in _USED.findall(self.code)]


class RequestFlow:
    """Works out which of a script's statements give values that may reach a request."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self._statements = list(_read_statements(script))
        self._requesters: set[str] = set()  # Clients, and functions that make a request.
        self._direct: set[_Statement] = set()  # The requests that go through none of those.
        requests = self._find_requests()
        self.has_requests = bool(requests)
        self._sent = requests | self._find_sources(requests)

    def is_sent(self, offset: int) -> bool:
        """Return whether a value at this offset may reach a request."""
        return self._statements[self._script.statement_at(offset)] in self._sent

    def names_set(self, offset: int) -> frozenset[str]:
        """Return the names to which the statement at this offset gives a value."""
        return self._statements[self._script.statement_at(offset)].sets

    def _find_requests(self) -> set[_Statement]:
        """Return the statements that call a client, or a function that makes a request."""
        callers = defaultdict(list)
        pending: list[str] = []
        for each in self._statements:
            for name in _callees(each.code, self._script):
                callers[name].append(each)
            runs_one = self._script.runs_commands and _COMMAND.search(each.text)
            if runs_one or _REQUEST.search(each.text):
                self._direct.add(each)
                pending += each.enclosing
            elif _CLIENT.search(each.code) or _IMPORTS_CLIENT.search(each.text):
                self._direct.add(each)
                pending += (*each.enclosing, *each.sets)
        requests = set(self._direct)
        while pending:
            self._requesters.add(name := pending.pop())
            for each in set(callers.pop(name, [])) - requests:
                requests.add(each)
                pending += each.enclosing
                if _MAKES_CLIENT.search(each.code):
                    pending += each.sets
        return requests

    def _find_sources(self, requests: set[_Statement]) -> set[_Statement]:
        """Return the statements that set a name whose value feeds one of the requests."""
        setters = self._index_setters()
        sources: set[_Statement] = set()
        pending = [variable for each in requests for variable in self._variables_sent(each)]
        while pending:
            name, scope = pending.pop()
            new = {*setters.pop((name, scope), []), *setters.pop((name, None), [])} - sources
            sources |= new
            pending += [variable for each in new for variable in each.uses]
        return sources

    def _variables_sent(self, request: _Statement) -> list[_Variable]:
        """Return what a request uses, apart from its callee, since the reply is not sent."""
        calls = [call for call in _calls(request.code) if self._requesters.intersection(call)]
        if len(calls) == 1 and request not in self._direct and self._script.syntax != "shell":
            return [(name, scope) for name, scope in request.uses if name != calls[0][-1]]
        return request.uses

    def _index_setters(self) -> dict[_Variable, list[_Statement]]:
        is_shared = _SHARES_VARIABLES.search(self._script.code)
        own = {(name, each.scope) for each in self._statements for name in each.binds}
        setters = defaultdict(list)
        for each in self._statements:
            attributes = set(_ATTRIBUTE.findall(each.code))
            for name in each.sets:
                is_local = not is_shared and (name, each.scope) in own and name not in attributes
                setters[name, each.scope if is_local else None].append(each)
        return setters


def _read_statements(script: Script) -> Iterator[_Statement]:
    bare = _without_strings(script)
    blocks: list[_Block] = []  # Those around the statement by their indent, outermost first.
    for start, end in pairwise([0, *script.statement_ends]):
        text, code = script.code[start:end], bare[start:end]
        indent = len(code) - len(code.lstrip())
        if indent < len(code) and bare[start - 1 : start] in ("", "\n", "\r"):
            while blocks and indent <= blocks[-1].indent:
                blocks.pop()
        binds, untyped = [], text
        # To define a name is not to use it.
        if function := _FUNCTION.match(code):
            name = function[1] or function[2]
            is_def = script.syntax == "python" and "def" in function[0].split()
            blocks.append(_Block(name, indent, start if is_def else None))
            code = code[function.end(function.lastindex or 0) :]
        elif script.syntax == "python" and (binding := _BINDING.match(code)):
            binds, code = _NAME.findall(binding[2]), code[binding.end() :]
            untyped = f"{binding[2]} = {text[binding.end() :]}"
        enclosing = tuple(block.name for block in blocks[-2:])
        scope = next((block.scope for block in blocks[:2] if block.scope is not None), None)
        yield _Statement(text, code, _targets(untyped, enclosing), binds, enclosing, scope)


def _without_strings(script: Script) -> str:
    """Return the code with each string blanked, apart from the names that it interpolates."""
    pieces, position = [], 0
    for literal in script.literals:
        quoted = script.code[literal.start : literal.end]
        names = " ".join(_INTERPOLATED.findall(quoted))
        pieces += [script.code[position : literal.start], names.ljust(len(quoted))[: len(quoted)]]
        position = literal.end
    return "".join([*pieces, script.code[position:]])


def _targets(text: str, enclosing: tuple[str, ...]) -> frozenset[str]:
    written = [part for parts in _TARGET.findall(text) for part in parts]
    if _FUNCTION.match(text):
        written += re.findall(r"\b(\w++)\s*+[:=]", text)  # Parameters, which may have defaults.
    if re.search(r"\b(?:return|yield|echo)\b", text):
        written += enclosing[-1:]
    return frozenset(_NAME.findall(" ".join(written).replace("-", "_"))) - _NOT_DATA


def _callees(code: str, script: Script) -> set[str]:
    if script.syntax == "shell":
        return {name for _, name in _USED.findall(code)}
    return {name for call in _calls(code) for name in call} - _NOT_DATA


def _calls(code: str) -> list[list[str]]:
    """Return each function that is called or given as a callback, after its object if any."""
    return [call.split(".") for call in (*_CALLED.findall(code), *_CALLBACK.findall(code))]
