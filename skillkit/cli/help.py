"""Keeps the help of a command with many options to one screen."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import click

from skillkit.cli.main import HELP_ALL, help_all_option, write_rows
from skillkit.cli.options import Command, combined

_TITLES: WeakKeyDictionary[click.Parameter, str] = WeakKeyDictionary()


def section(title: str, *options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Return one decorator that adds `options` under `title`, for a `SectionedCommand`.

    Sections with one title are shown as one. An option that has a section already keeps it.
    """

    def decorate(command: Command) -> Command:
        added = vars(command).setdefault("__click_params__", [])
        earlier = len(added)
        combined(*options)(command)
        for option in added[earlier:]:
            _TITLES.setdefault(option, title)
        return command

    return decorate


class SectionedCommand(click.Command):
    """A command whose `--help` only names the options in a `section`. `--help-all` explains all."""

    def __init__(self, *arguments: Any, **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        help_all_option(self)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[click.Option]] = {"Options": []}
        for option in self.params:
            if isinstance(option, click.Option) and option.expose_value and not option.hidden:
                sections.setdefault(_TITLES.get(option, "Options"), []).append(option)
        for title in list(sections) if ctx.meta.get(HELP_ALL) else ["Options"]:
            rows = [row for option in sections.pop(title) if (row := option.get_help_record(ctx))]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=22)
        if sections:
            with formatter.section("More options, which --help-all explains"):
                write_rows(formatter, {title: _flags(rest) for title, rest in sections.items()})


def _flags(options: list[click.Option]) -> str:
    return " ".join("/".join([option.opts[0], *option.secondary_opts]) for option in options)
