"""Writes docs/cli.md from the commands' own help. `make docs` runs it."""

from collections.abc import Iterator

import click

from skillkit.cli.main import HELP_ALL, SECTIONS, main
from tests.support.command import CHECKOUT

PAGE = CHECKOUT / "docs" / "cli.md"
WIDTH = 100
INTRODUCTION = """\
# Command line

Each command's whole help, written here by `make docs`. To change it, edit the command.
In a terminal, `--help` only names the rarer options of a long command, and `--help-all`
explains them. [Configuration](configuration.md) has the settings, variables and exit codes.
"""


def reference() -> str:
    root = click.Context(main, info_name="skillkit", terminal_width=WIDTH)
    root.meta[HELP_ALL] = True
    parts = [INTRODUCTION, _contents()]
    for title, names in SECTIONS.items():
        parts.append(f"## {title}\n")
        for name in names:
            parts += map(_section, _with_subcommands(root, name))
    return "\n".join(parts)


def _contents() -> str:
    rows = (
        f"| {title} | {', '.join(f'[{name}](#skillkit-{name})' for name in names)} |\n"
        for title, names in SECTIONS.items()
    )
    return "| To | Commands |\n|---|---|\n" + "".join(rows)


def _with_subcommands(parent: click.Context, name: str) -> Iterator[click.Context]:
    command = parent.command.get_command(parent, name)
    context = click.Context(command, parent, info_name=name)
    yield context
    if isinstance(command, click.Group):
        for each in command.list_commands(context):
            yield from _with_subcommands(context, each)


def _section(context: click.Context) -> str:
    context.help_option_names = []  # Every command has it.
    level = "###" if context.parent.command is main else "####"
    return f"{level} {context.command_path}\n\n```text\n{context.get_help()}\n```\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
