"""Help fits one screen and hides nothing, and a mistyped name leads to the right one."""

import re
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from skillkit.cli.help import SectionedCommand, section
from skillkit.cli.main import COMMANDS, MAIN_COMMANDS, SYNONYMS, main
from tests.compatibility.surface.commands import parameters, walk

SCREEN_LINES = 36
EVERY_COMMAND = dict(walk("skillkit", main))
SECTIONED = [path for path, each in EVERY_COMMAND.items() if isinstance(each, SectionedCommand)]


def shown(line, code=0):
    """What `line` prints in a terminal of 80 columns, of which click leaves two free."""
    result = CliRunner().invoke(main, line.split()[1:], prog_name="skillkit", terminal_width=78)
    assert result.exit_code == code, result.output
    return result.output


def test_every_help_fits_one_screen():
    lengths = {path: len(shown(f"{path} --help").splitlines()) for path in EVERY_COMMAND}
    too_long = {path: length for path, length in lengths.items() if length > SCREEN_LINES}
    assert not too_long, "Put the rarer options in a skillkit.cli.help.section."


def test_the_first_help_names_every_command_and_starts_with_the_demo():
    _, _, listing = shown("skillkit --help").partition("Get started:\n")
    assert listing.startswith("  demo ")
    lines = re.findall(r"(?m)^  ([a-z-]+)  ", listing)
    lists = re.findall(r"(?m)^  (?:\.\.\.|   ) +(.+)", listing)
    assert set(lines) == MAIN_COMMANDS
    assert sorted(lines + " ".join(lists).replace(",", "").split()) == sorted(COMMANDS)


def test_the_whole_help_describes_every_command():
    text = " ".join(shown("skillkit --help-all").split())
    assert [name for name, (_, line) in COMMANDS.items() if f"{name} {line}" not in text] == []


@pytest.mark.parametrize("path", SECTIONED)
def test_a_short_help_names_every_option_and_the_whole_help_explains_it(path):
    short, whole = shown(f"{path} --help"), shown(f"{path} --help-all")
    for flag, option in parameters(EVERY_COMMAND[path]).items():
        if isinstance(option, click.Option) and flag != "--help-all":
            assert flag in re.split(r"[\s,/]+", short)
            assert "".join(option.help.split()) in "".join(whole.split())


def test_no_summary_of_a_subcommand_is_cut_short():
    groups = [path for path, each in EVERY_COMMAND.items() if isinstance(each, click.Group)]
    assert "skillkit user" in groups
    assert [path for path in groups if re.search(r"[a-z,]\.\.\.\n", shown(f"{path} --help"))] == []


def test_an_option_keeps_its_innermost_section():
    @click.command(cls=SectionedCommand)
    @click.option("--common")
    @section("Outer", click.option("--a"), section("Inner", click.option("--b")))
    @section("Outer", click.option("--c"), click.option("--secret", hidden=True))
    def command(**_):
        pass

    assert CliRunner().invoke(command, "--help").output.splitlines()[2:] == [
        "Options:",
        "  --common TEXT",
        "",
        "More options, which --help-all explains:",
        "  Outer  --a --c",
        "  Inner  --b",
    ]


def test_the_first_help_imports_no_command():
    program = (
        "import sys; from skillkit.cli.main import main; main(['--help'], standalone_mode=False)\n"
        "print(*sorted(name for name in sys.modules if name.startswith('skillkit.')))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    modules = {name.removeprefix("skillkit.") for name in printed.splitlines()[-1].split()}
    assert modules <= {"about", "cli", "cli.main", "errors", "lazy"}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("pubish", "publish"),
        ("quarantene", "quarantine"),
        ("token creat", "create"),
        ("run --allow-domian", "--allow-domain"),
        ("serve --helpall", "--help-all"),
        *SYNONYMS.items(),
    ],
)
def test_a_mistyped_name_suggests_the_right_one(typed, meant):
    assert f"'{meant}'" in shown(f"skillkit {typed}", code=2).partition("Did you mean")[2]


def test_each_synonym_stands_for_a_command_and_is_none_itself():
    assert set(SYNONYMS.values()) <= set(COMMANDS)
    assert not set(SYNONYMS) & set(COMMANDS)


def test_a_help_that_is_whole_already_is_also_the_whole_help():
    for path in EVERY_COMMAND.keys() - {"skillkit", *SECTIONED}:
        assert shown(f"{path} --help-all") == shown(f"{path} --help")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("", ""), ("run", "run"), ("exec true", "exec"), ("token create x", "token create")],
)
def test_help_works_as_a_command_and_runs_nothing(typed, meant):
    assert shown(f"skillkit help {typed}") == shown(f"skillkit {meant} --help")
