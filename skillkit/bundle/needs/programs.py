"""Tell which program a command needs, and which programs come with packages."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, pairwise

from skillkit.bundle.needs import vocabulary
from skillkit.bundle.needs.mention import Mention
from skillkit.bundle.needs.model import Kind
from skillkit.bundle.needs.system_packages import PACKAGES
from skillkit.bundle.needs.vocabulary import PROSE, is_placeholder

_NAME = re.compile(r"(?:[a-z]|7z)[a-z0-9_+-]*(?:\.\d+)?|Rscript")
_PYTHON = re.compile(r"(?:python|pip)[\d.]*|py")
_SYSTEM_FOLDER = re.compile(r"^(?:/usr(?:/local)?)?/s?bin/")
# What may stand before the command: keywords, wrappers with their options, and assignments.
_PREFIX = re.compile(
    r"if|then|elif|else|while|until|do|time|exec|command|env|sudo|nohup|nice|timeout|xargs|which"
    r"|[!{$]|-.*|\d+[smh]?|\w+\+?=.*",
    re.DOTALL,
)

# Libraries that only wrap a program, which their installer does not bring.
WRAPPED_PROGRAMS: dict[tuple[Kind, str], str] = {
    ("python", "ffmpeg-python"): "ffmpeg",
    ("python", "gitpython"): "git",
    ("python", "graphviz"): "dot",
    ("python", "ocrmypdf"): "tesseract",
    ("python", "pdf2image"): "pdftoppm",
    ("python", "pdfkit"): "wkhtmltopdf",
    ("python", "playwright"): "chromium",
    ("python", "pydot"): "dot",
    ("python", "pydub"): "ffmpeg",
    ("python", "pypandoc"): "pandoc",
    ("python", "pyspark"): "java",
    ("python", "pytesseract"): "tesseract",
    ("python", "tabula-py"): "java",
    ("npm", "fluent-ffmpeg"): "ffmpeg",
    ("npm", "playwright"): "chromium",
}
# The main command of each system package whose name does not tell.
_SYSTEM_PACKAGES = {
    "awscli": "aws",
    "azure-cli": "az",
    "default-jre": "java",
    "openjdk": "java",
    "postgresql-client": "psql",
    "powershell": "pwsh",
    **{
        package: programs.split()[0]
        for programs, debian, elsewhere in PACKAGES
        for package in (debian, *elsewhere.values())
    },
}
# Programs that a Python or npm package of the same name does not bring.
SYSTEM_PROGRAMS = {"docker", *(name for programs, _, _ in PACKAGES for name in programs.split())}
_SAME_PROGRAM = {"libreoffice": "soffice", "nodejs": "node", "chromium-browser": "chromium"}
_NO_COMMAND = re.compile(
    r"(?:lib|font|python|tesseract-).*|.*-(?:dev|devel|common|essential|certificates|https)"
)


def command_mentions(words: Sequence[str], line: int) -> Iterator[Mention]:
    """Yield the program that a command starts, and the module that it runs with `python -m`."""
    command, *arguments = list(dropwhile(_PREFIX.fullmatch, words)) or [""]
    command = _SYSTEM_FOLDER.sub("", command)
    if _PYTHON.fullmatch(command):
        if arguments[1:] and arguments[0] == "-m":
            yield Mention("module", arguments[1], line)
    elif _is_program(command) and not _reads_as_prose(arguments):
        yield Mention("program", _SAME_PROGRAM.get(command, command), line)
    if command == "uv":
        for option, value in pairwise(arguments):
            if option == "--with":
                yield Mention("python", value, line)


def system_package_mentions(package: str, line: int) -> Iterator[Mention]:
    """Yield the command that a package of apt or brew brings, which may be a guess."""
    name = re.split("[@=]", package.rpartition("/")[2])[0]
    if command := _SYSTEM_PACKAGES.get(name) or _SYSTEM_PACKAGES.get(name.partition("-")[0]):
        yield Mention("program", command, line)
    elif _is_program(name) and not _NO_COMMAND.fullmatch(name):
        yield Mention("program", name, line, guess=True)


def _is_program(word: str) -> bool:
    return bool(_NAME.fullmatch(word)) and not (
        word in vocabulary.BASE_COMMANDS
        or word in vocabulary.FOREIGN_COMMANDS
        or word in PROSE
        or is_placeholder(word)
    )


def _reads_as_prose(arguments: Sequence[str]) -> bool:
    """Return whether `arguments` look like a sentence, or a line of another language."""
    return bool(arguments) and arguments[0] in ("=", ":=", "+=", "{", "the", "is", "a", "an", "to")
