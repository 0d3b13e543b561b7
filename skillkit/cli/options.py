"""Defines the options and helpers that several commands share."""

import signal
from collections.abc import Callable
from typing import Any, TypeVar

import click

from skillkit.bundle import DEFAULT_NAMESPACE, is_valid_name

Command = TypeVar("Command", bound=Callable[..., Any])


def combined(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Return one decorator that adds `options`, in this order."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            option(command)
        return command

    return decorate


def repeated(usage: str, name: str, text: str, kind: Any = None) -> Callable[[Command], Command]:
    """Return an option that can be given several times. `usage` is such as "--mount DIR"."""
    flag, _, metavar = usage.partition(" ")
    text = f"{text} Can be repeated."
    return click.option(flag, name, type=kind, multiple=True, metavar=metavar or None, help=text)


def number(
    usage: str, text: str, default: int | None = None, *, least: int = 1, most: int | None = None
) -> Callable[[Command], Command]:
    """Return an option for a whole number. `usage` is such as "--trials N"."""
    (flag, unit), kind = usage.split(), click.IntRange(least, most)
    return click.option(
        flag, type=kind, default=default, show_default=True, metavar=unit, help=text
    )


def check_namespace(
    _context: click.Context, _option: click.Parameter, name: str | None
) -> str | None:
    if name is not None and not is_valid_name(name):
        raise click.BadParameter("use a-z, 0-9 and single hyphens.")
    return name


project_namespace_option = click.option(
    "--namespace",
    metavar="NAME",
    envvar="SKILLKIT_NAMESPACE",
    callback=check_namespace,
    help="The namespace in which a local skill is published.  "
    f"[default: {DEFAULT_NAMESPACE}; SKILLKIT_NAMESPACE or skillkit.toml can set it]",
)
namespace_filter = click.option(
    "--namespace", metavar="NAME", callback=check_namespace, help="Only this namespace."
)
registry_option = click.option(
    "--registry",
    metavar="URL",
    help="The registry to use.  [default: SKILLKIT_REGISTRY, or the last login]",
)
offline_option = click.option(
    "--offline", is_flag=True, help="Load skills from the cache, without asking the registry."
)


def interrupt_on_sigterm() -> None:
    """Handle SIGTERM like Ctrl-C, so that work is cancelled and cleaned up."""
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
