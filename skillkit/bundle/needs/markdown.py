"""Finds what the code blocks and code spans of a Markdown file import and run."""

import re
from collections.abc import Callable, Iterator, Sequence

from skillkit.bundle.needs.javascript import javascript_mentions
from skillkit.bundle.needs.mention import Mention, Source
from skillkit.bundle.needs.programs import command_mentions
from skillkit.bundle.needs.python import python_mentions
from skillkit.bundle.needs.shell import shell_commands

_PROMPT = re.compile(r"^[ \t]*\$ ", re.MULTILINE)
_OPTION = re.compile(r"--?[a-z][\w-]*(?:=.*)?")
_CHOICE = re.compile(r"(?<=\w)\|(?=\w)")  # As in `--format json|yaml`.
_LAST_WORD = re.compile(r"[A-Za-z]+[.:]")
_RUNS_MODULE = re.compile(r"`python3? -m ([\w.]+)")


def markdown_mentions(source: Source) -> Iterator[Mention]:
    for match in _RUNS_MODULE.finditer(source.text):
        yield Mention("module", match[1], source.line_at(match.start()))
    if "```" not in source.text and "~~~" not in source.text:
        return
    from skillkit.bundle.markdown import fenced_blocks  # Slow to import.

    for line, info, code in fenced_blocks(source.text):
        if read := _READERS.get(re.split(r"[\s,{:]", info.lower())[0]):
            yield from read(Source(code, source.first_line + line + 1))


def _python(block: Source) -> Iterator[Mention]:
    # Most blocks import nothing, and parsing is the costly part.
    return python_mentions(block) if "import" in block.text or "run(" in block.text else iter(())


def _shell(block: Source) -> Iterator[Mention]:
    """Read a script, or a session in which the lines without a prompt are output."""
    if _PROMPT.search(block.text):
        typed = (line if _PROMPT.match(line) else "" for line in block.text.split("\n"))
        block = Source("\n".join(typed), block.first_line)
    for line, words in shell_commands(Source(_CHOICE.sub("/", block.text), block.first_line)):
        if _is_plausible(words):
            yield from command_mentions(words, line)


def _is_plausible(words: Sequence[str]) -> bool:
    """Tell a command from a lone word, a sentence, or a call of a function such as `do_work`."""
    has_option = any(map(_OPTION.fullmatch, words))
    is_function = "_" in words[0] and "=" not in words[0]
    return has_option or not (len(words) == 1 or is_function or _LAST_WORD.fullmatch(words[-1]))


def _unlabelled(block: Source) -> Iterator[Mention]:
    """Read a block that may be anything, and take only what can be nothing but code."""
    if "import" in block.text or "require(" in block.text:
        yield from python_mentions(block)
        yield from javascript_mentions(block)
    if " -" in block.text:
        for line, words in shell_commands(block):
            if any(map(_OPTION.fullmatch, words[1:4])):
                yield from command_mentions(words, line)


_READERS: dict[str, Callable[[Source], Iterator[Mention]]] = {
    "": _unlabelled,
    **dict.fromkeys(("python", "python3", "py", "pycon"), _python),
    **dict.fromkeys(("bash", "sh", "shell", "zsh", "console", "shell-session"), _shell),
    **dict.fromkeys(
        ("javascript", "js", "jsx", "mjs", "cjs", "node", "typescript", "ts", "tsx"),
        javascript_mentions,
    ),
}
