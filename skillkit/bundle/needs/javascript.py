"""Find the packages that JavaScript or TypeScript imports, and the programs that it starts."""

import re
from collections.abc import Iterator

from skillkit.bundle.needs.mention import Mention, Source
from skillkit.bundle.needs.programs import command_mentions
from skillkit.bundle.needs.shell import shell_commands
from skillkit.bundle.needs.vocabulary import NODE_MODULES

# Comments and strings are matched too, so that code which they quote is passed over.
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)
    |\b(?:import|export)[ ]+type\b[^;'"]{0,500}['"][^'"\n]*['"]
    |(?<![\w.$])(?:(?:require(?:\.resolve)?|import)\s*\(\s*|(?:from|import)[ ]*)
        ['"](?P<specifier>[^'"\n]+)['"]
    |(?:(?<![\w.$])|(?<=child_process\.)|(?<=\bcp\.)|(?<=child_process['"]\)\.))
        (?:exec|execFile|spawn)(?:Sync)?\(\s*
        (?P<quote>['"`])(?P<command>(?:(?!(?P=quote))[^\\]|\\.)*+)(?P=quote)?
    |'(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?|`(?:[^`\\]|\\.)*+`?|\\.""",
    re.VERBOSE | re.DOTALL,
)
_PACKAGE = re.compile(r"((?:@[\w.-]+/)?\w[\w.-]*)(?:/.*)?")
# What a runtime other than Node provides, under a name that npm gives to something else.
_OTHER_RUNTIMES = ("bun", "k6", "vscode")


def javascript_mentions(source: Source) -> Iterator[Mention]:
    starts_programs = "child_process" in source.text
    for token in _TOKEN.finditer(source.text):
        if token["specifier"] and (package := _PACKAGE.fullmatch(token["specifier"])):
            if package[1] not in NODE_MODULES and package[1] not in _OTHER_RUNTIMES:
                yield Mention("npm", package[1], source.line_at(token.start()))
        elif token["command"] and starts_programs:
            for _, words in shell_commands(Source(token["command"])):
                yield from command_mentions(words, source.line_at(token.start()))
