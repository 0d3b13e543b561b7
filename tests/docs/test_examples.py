"""Every example, whether or not another test runs it, is checked against today's product."""

import ast
import pkgutil
import re
import tomllib

import click
import pytest
import yaml

from skillkit.cli.main import main
from tests.compatibility.surface.commands import walk
from tests.docs.pages import PAGES, blocks, name_of, shell_lines, skillkit_commands
from tests.support.command import CHECKOUT

LINES = [(name_of(page), line) for page in PAGES for line in shell_lines(page)]
LINES += [
    (f"{path} --help", line)
    for path, command in walk("skillkit", main)
    for line in re.findall(r"(?m)^ +(skillkit .+)", command.help or "")
]


def examples(*languages):
    return [
        pytest.param(language, block, id=f"{name_of(page)}-{language}-{number}")
        for page in PAGES
        for language in languages
        for number, block in enumerate(blocks(page, language), 1)
    ]


def parse(arguments):
    """Do all that click does before it calls a command."""
    context = click.Context(main, info_name="skillkit")
    while isinstance(context.command, click.Group) and arguments:
        name, command, arguments = context.command.resolve_command(context, arguments)
        if isinstance(command, click.Group) and arguments:
            context = click.Context(command, context, info_name=name)
        else:
            context = command.make_context(name, list(arguments), context)


@pytest.fixture
def any_path_exists(monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: value)


@pytest.mark.usefixtures("any_path_exists")
@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param(arguments, id=f"{place}: {' '.join(arguments)}")
        for place, line in LINES
        if "skillkit" in line
        for arguments in skillkit_commands(line)
    ],
)
def test_commands_parse(arguments):
    parse(arguments)


@pytest.mark.parametrize(
    "line",
    [
        "skillkit lsit",
        "skillkit token make ci",
        "skillkit show",
        "skillkit namespace grant data ann owner  # Not a role.",
        "cd skills && NO_COLOR=1 skillkit list --everything > list.txt",
    ],
)
def test_a_wrong_command_would_be_noticed(line):
    [arguments] = skillkit_commands(line)
    with pytest.raises(click.UsageError):
        parse(arguments)


def test_make_targets_exist():
    text = "\n".join(page.read_text() for page in PAGES)
    named = set(re.findall(r"(?m)(?:`|^(?=make \S+ *(?:#|$)))make ([a-z-]+)", text))
    targets = set(re.findall(r"(?m)^([a-z-]+):", (CHECKOUT / "Makefile").read_text()))
    assert {"demo", "test"} <= named <= targets


@pytest.mark.parametrize(("language", "block"), examples("python"))
def test_python_compiles_and_its_skillkit_names_exist(language, block):
    compile(block, language, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    for node in ast.walk(ast.parse(block)):
        match node:
            case ast.ImportFrom(module=module, names=aliases):
                names = [f"{module}.{alias.name}" for alias in aliases]
            case ast.Import(names=aliases):
                names = [alias.name for alias in aliases]
            case ast.Attribute(value=ast.Name(id="skillkit")):
                names = [ast.unparse(node)]
            case _:
                names = []
        for name in names:
            # The adapters need their frameworks, in which tests/integrations runs their examples.
            if name.startswith("skillkit") and not name.startswith("skillkit.integrations."):
                pkgutil.resolve_name(name)


@pytest.mark.parametrize(("language", "block"), examples("toml", "yaml"))
def test_settings_are_well_formed(language, block):
    assert {"toml": tomllib.loads, "yaml": yaml.safe_load}[language](block)
