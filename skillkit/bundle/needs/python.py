"""Find the modules that Python source imports, and the programs that it starts."""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping

from skillkit.bundle.needs.mention import Mention, Source
from skillkit.bundle.needs.programs import command_mentions
from skillkit.bundle.needs.shell import shell_commands

_IMPORT = re.compile(
    r"""^[ \t]*(?:>>>[ ])?(?:
    from[ ]+(?P<package>\w[\w.]*)[ ]+import[ (]+(?:\n[ \t]*)?(?P<names>\w+(?:,[ ]*\w+)*|\*)
    |import[ ]+(?P<modules>[\w.]+(?:[ ]as[ ]\w+)?(?:,[ ]*[\w.]+(?:[ ]as[ ]\w+)?)*)
    [ ]*(?:$|[#;]))""",
    re.VERBOSE | re.MULTILINE,
)
_STARTS_PROGRAM = re.compile(
    r"subprocess\.(?:run|call|check_call|check_output|Popen|getoutput|getstatusoutput)"
    r"|os\.(?:system|popen|exec[lv]p?e?)|asyncio\.create_subprocess_(?:exec|shell)|shutil\.which"
)
_IMPORTS_MODULE = ("importlib.import_module", "__import__")
_SIGN_OF_CALLS = re.compile(r"subprocess|(system|popen|which)\(|os\.exec|import_module|__import__")
_OF_INTEREST = (ast.Import, ast.ImportFrom, ast.Call, ast.Assign, ast.AnnAssign, ast.FunctionDef)
_MAX_STEPS = 5


def python_mentions(source: Source) -> Iterator[Mention]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Such as of an invalid escape sequence.
            tree = ast.parse(source.text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # It may be a fragment, a template, or written for a newer Python than ours.
        yield from _import_lines(source)
        return
    # Walking every expression is the costly part, and most scripts make no call of interest.
    reads_calls = bool(_SIGN_OF_CALLS.search(source.text))
    nodes = list(_nodes_that_run(tree, expressions=reads_calls))
    script = _CallResolver(nodes)
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            line = source.first_line + node.lineno - 1
            yield from (Mention("module", module, line) for _, module in _imported(node))
        elif isinstance(node, ast.Call):
            yield from script.call_mentions(node, source.first_line + node.lineno - 1)


def _import_lines(source: Source) -> Iterator[Mention]:
    for match in _IMPORT.finditer(source.text):
        prefix = f"{match['package']}." if match["package"] else ""
        for name in (match["names"] or match["modules"]).split(","):
            yield Mention("module", prefix + name.split()[0], source.line_at(match.start()))


def _nodes_that_run(tree: ast.AST, *, expressions: bool) -> Iterator[ast.AST]:
    """Yield the nodes of interest, in the order of the source."""
    passed_over = (ast.Name, ast.Constant) if expressions else ast.expr
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, _OF_INTEREST):
            yield node
        if isinstance(node, ast.If) and _dotted(node.test).endswith("TYPE_CHECKING"):
            pending += reversed(node.orelse)
        elif not isinstance(node, passed_over):
            pending += reversed(list(ast.iter_child_nodes(node)))


def _imported(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    """Yield the local and the full name of all that an absolute import binds."""
    if isinstance(node, ast.ImportFrom) and node.level:
        return
    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
    for alias in node.names:
        yield alias.asname or alias.name, prefix + alias.name


def _dotted(node: ast.expr, aliases: Mapping[str, str] = {}) -> str:
    match node:
        case ast.Name(name):
            return aliases.get(name, name)
        case ast.Attribute(ast.Name(name), attribute):
            return f"{aliases.get(name, name)}.{attribute}"
    return ""


class _CallResolver:
    """Follows a script's names far enough to tell which program a call starts."""

    def __init__(self, nodes: list[ast.AST]) -> None:
        self._aliases: dict[str, str] = {}
        self._values: dict[str, list[ast.expr]] = {}
        # Helpers such as `def run(command): subprocess.run(command)`.
        self._runners: set[str] = set()
        by_first_parameter: dict[str, ast.FunctionDef] = {}
        for node in nodes:
            match node:
                case ast.Import() | ast.ImportFrom():
                    self._aliases.update(_imported(node))
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    self._values.setdefault(name, []).append(value)
                case ast.FunctionDef(args=ast.arguments(args=[first, *_])):
                    by_first_parameter[first.arg] = node
                case ast.Call(called, [ast.Name(name), *_]) if name in by_first_parameter:
                    helper = by_first_parameter[name]
                    is_inside = node.lineno <= (helper.end_lineno or 0)
                    if is_inside and _STARTS_PROGRAM.fullmatch(_dotted(called, self._aliases)):
                        self._runners.add(helper.name)

    def call_mentions(self, call: ast.Call, line: int) -> Iterator[Mention]:
        function = _dotted(call.func, self._aliases)
        match call.args or [each.value for each in call.keywords if each.arg == "args"]:
            case [ast.Constant(str(module)), *_] if function in _IMPORTS_MODULE:
                yield Mention("module", module, line)
            case [command, *_] if _STARTS_PROGRAM.fullmatch(function) or function in self._runners:
                yield from self._started(command, line, _MAX_STEPS)

    def _started(self, command: ast.expr, line: int, steps: int) -> Iterator[Mention]:
        match command if steps else None:
            case ast.Constant() | ast.JoinedStr():
                pieces = command.values if isinstance(command, ast.JoinedStr) else [command]
                for _, words in shell_commands(Source("".join(map(self._word, pieces)))):
                    yield from command_mentions(words, line)
            case ast.List([ast.Name() as first, *_]) | ast.BinOp(first):
                yield from self._started(first, line, steps - 1)
            case ast.List(items) | ast.Tuple(items):
                yield from command_mentions(list(map(self._word, items)), line)
            case ast.Call(function, [text]) if _dotted(function) == "shlex.split":
                yield from self._started(text, line, steps - 1)
            case ast.Name(name):
                # Each value is followed once, so that the work is no more than the script.
                for value in self._values.pop(name, []):
                    yield from self._started(value, line, steps - 1)

    def _word(self, node: ast.expr) -> str:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return node.value
        return "python" if _dotted(node, self._aliases) == "sys.executable" else "?"
