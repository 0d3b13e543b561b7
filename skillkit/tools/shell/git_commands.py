"""Tell from a shell command's text whether it changes the workspace's repository.

The answer only chooses which sandbox to offer. A command that it misses finds `.git` read-only.
"""

import itertools
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

CHANGING = frozenset(
    {"add", "am", "checkout", "cherry-pick", "commit", "merge", "mv", "rebase", "reset"}
    | {"restore", "revert", "rm", "stage", "switch", "update-index", "update-ref"}
)
MAX_COMMAND_LENGTH = 200_000

_LISTING = re.compile(r"-[lv]+|-n\d*|--(list|points-at|(no-)?(contains|merged))")
_OPTIONS_WITH_VALUE = frozenset({"-C", "-c", "--git-dir", "--work-tree", "--namespace"})
_BEFORE_COMMAND = re.compile(
    r"\w+=.*|-.*|\d+[smh]?|[!{]|if|then|elif|else|do|while|until|env|command|exec|time|timeout|xargs",
    re.DOTALL,
)
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?[ \t]*['"\\]?([A-Za-z_]\w*)""")
_QUOTED_OR_COMMENT = re.compile(
    r"""(\\.|'[^']*'?|"(?:\\.|[^"\\])*"?)|(?<![^\s;&|(])#[^\n]*""", re.DOTALL
)
_SHELLS = frozenset({"sh", "bash", "dash", "zsh"})
_SEPARATORS = "();|&\n"


def changes_repository(command: str, workspace: Sequence[str]) -> bool:
    """Return whether `command` changes the repository at any of the paths in `workspace`."""
    inside = True
    for program, *arguments in _commands(command) if "git" in command else ():
        if program in ("cd", "pushd"):
            inside = _stays(arguments[0] if arguments else "~", inside, workspace)
        elif PurePosixPath(program).name == "git":
            here = inside
            while arguments and arguments[0].startswith("-"):
                option = arguments.pop(0)
                value = arguments.pop(0) if arguments and option in _OPTIONS_WITH_VALUE else ""
                here = _stays(value, here, workspace) if option == "-C" else here
            name, *rest = arguments or [""]
            if name in ("init", "clone"):
                return False  # A new repository is not guarded.
            if here and _changes(name, rest):
                return True
    return False


def _changes(name: str, arguments: list[str]) -> bool:
    arguments = list(itertools.takewhile(lambda word: not re.match(r"\d?[<>]", word), arguments))
    if name in ("branch", "tag"):
        named = any(not word.startswith("-") for word in arguments)
        return named and not any(map(_LISTING.fullmatch, arguments))
    if name == "stash":
        return arguments[:1] not in (["list"], ["show"])
    if name == "apply":
        return not {"--cached", "--index", "--3way", "-3"}.isdisjoint(arguments)
    return name in CHANGING and "--help" not in arguments


def _stays(folder: str, inside: bool, workspace: Sequence[str]) -> bool:
    """Return whether the shell is in the workspace after it changes to `folder`."""
    if folder.startswith(("/", "~", "$HOME", "$TMPDIR", "$(mktemp")):
        return any(map(PurePosixPath(folder).is_relative_to, workspace))
    return inside


def _commands(command: str) -> Iterator[list[str]]:
    """Yield each simple command, and those of a script that is given to `sh -c`."""
    for words in _simple_commands(command):
        yield words
        if PurePosixPath(words[0]).name in _SHELLS:
            pairs = itertools.pairwise(words)
            scripts = (word for flag, word in pairs if re.fullmatch(r"-[a-z]{0,9}c[a-z]*", flag))
            yield from _commands(next(scripts, ""))


def _simple_commands(command: str) -> Iterator[list[str]]:
    """Yield the words of each command, from its program's name on."""
    text = "\n".join(_code_lines(command))[:MAX_COMMAND_LENGTH]
    text = _QUOTED_OR_COMMENT.sub(r"\1", text).replace("\\\n", " ")
    lexer = shlex.shlex(f"{text}\n", posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    with suppress(ValueError):  # The words before an open quote still count.
        for word in lexer:
            if word and not word.strip(_SEPARATORS):
                yield from [words] if words else []
                words = []
            elif words or not _BEFORE_COMMAND.fullmatch(word):
                words.append(word)
    yield from [words] if words else []


def _code_lines(command: str) -> Iterator[str]:
    """Yield a command's lines, without the text of its here-documents."""
    ending = None
    for line in command.split("\n"):
        # In a script for `sh -c`, the closing quote may follow the last word.
        if ending and line.strip().rstrip("'\"") != ending:
            continue
        opened = None if line.lstrip().startswith("#") else _HERE_DOCUMENT.search(line)
        ending = opened[1] if opened else None
        yield line
