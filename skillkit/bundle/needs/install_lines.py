"""Find lines such as `pip install pillow`, wherever they stand: in code, comments or prose."""

import re
from collections.abc import Iterator

from skillkit.bundle.needs.mention import Mention, Source
from skillkit.bundle.needs.programs import system_package_mentions
from skillkit.bundle.needs.vocabulary import PROSE

_INSTALL = re.compile(
    r"""(?=[abnpuy])\b(?:(?P<python>pip[3x]?[ ]+install|uv[ ]+(?:add|tool[ ]+install)|poetry[ ]+add)
    |(?P<npm>(?:npm|pnpm|bun)[ ]+(?:-g[ ]+)?(?:install|i|add)|yarn[ ]+(?:global[ ]+)?add)
    |(?:apt|apt-get|brew)[ ]+(?:-\w+[ ]+)?install
    )(?=[ ])""",
    re.VERBOSE,
)
# What must stand before a command, so that "if npm install hangs" is left alone.
_LEAD_IN = re.compile(
    r"""(?:^|[\n`'"(:;&|!%$#*>/.,=]|-m?[ ]|\b(?:sudo|uv|run|try|with|via|using|or|then|requires?))
    [ \t]*\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_MAX_LEAD_IN = 40
_ARGUMENT = re.compile(
    r"""(?:[ \t]|\\[ \t]*\n)+
    (?:\\?(?P<quote>["'])(?P<quoted>[^"'\n\\]{1,200})\\?(?P=quote)
    |(?P<bare>(?!\d?>)[\w@.~/-][^\s"'`;&|()\\#]*))""",
    re.VERBOSE,
)
_TAKES_VALUE = re.compile(
    r"-[rcetfpCwF]|--(?:requirement|constraint|editable|target|prefix|root|find-links|python"
    r"|python-version|platform|group|optional|extra|extra-index-url|only-binary|no-binary|filter"
    r"|workspace|cache-dir|upgrade-strategy|trusted-host|timeout|proxy|package|script|tag|omit)"
)
_OTHER_REGISTRY = re.compile(r"-i|--(?:index-url|index|default-index|registry)(?:=.*)?")
_FILE_NAME = re.compile(r".*\.(?:txt|toml|json|lock|deb|md)")


def install_mentions(source: Source) -> Iterator[Mention]:
    """Yield each argument that may name a package. The caller checks the spelling."""
    text, position = source.text, 0
    while command := _INSTALL.search(text, position):
        position = command.end()
        before = text[max(0, command.start() - _MAX_LEAD_IN) : command.start()]
        if not _LEAD_IN.search(before):
            continue
        arguments = list(_arguments(text, position))
        position = arguments[-1][0] if arguments else position
        # In the user's registry, the same name may be a stranger's package.
        if any(_OTHER_REGISTRY.fullmatch(word) for _, word in arguments):
            continue
        for offset, word in _operands(arguments):
            line = source.line_at(offset)
            if command.lastgroup:
                yield Mention("python" if command["python"] else "npm", word, line)
            else:
                yield from system_package_mentions(word, line)


def _arguments(text: str, position: int) -> Iterator[tuple[int, str]]:
    """Yield the offset and the text of each argument, until the command or its sentence ends."""
    while match := _ARGUMENT.match(text, position):
        position = match.end()
        word = match["quoted"] or match["bare"]
        bare = word.rstrip(".,:!?*") or word
        if bare.lower() in PROSE or word == "-" or word.startswith("//"):
            return
        yield position - 1, bare
        if bare != word:
            return


def _operands(arguments: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    previous = ""
    for offset, word in arguments:
        is_option = word.startswith("-") or _TAKES_VALUE.fullmatch(previous)
        if not is_option and not _FILE_NAME.fullmatch(word):
            yield offset, word
        previous = word
