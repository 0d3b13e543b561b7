"""Defines the options and helpers that several commands share."""

import signal
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from skillkit.bundle import DEFAULT_NAMESPACE, is_valid_name

Command = TypeVar("Command", bound=Callable[..., Any])
T = TypeVar("T")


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


def typed_options(context: click.Context) -> list[click.Parameter]:
    """Return the parameters that were given on the command line."""
    return [
        option
        for option in context.command.params
        if context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
    ]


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
host_option = click.option(
    "--host",
    metavar="ADDRESS",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on.",
)
registry_option = click.option(
    "--registry",
    metavar="URL",
    help="The registry to use.  [default: SKILLKIT_REGISTRY, or the last login]",
)
offline_option = click.option(
    "--offline", is_flag=True, help="Load skills from the cache, without asking the registry."
)


def run_interruptibly(start: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Run `start()` with asyncio. SIGTERM acts like Ctrl-C, so work is cancelled and cleaned up."""
    import asyncio

    async def run(work: Coroutine[Any, Any, T]) -> T:
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGINT))  # This is now asyncio's.
        if in_background:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        return await work

    # A shell's background job ignores SIGINT, and asyncio then installs no handler of its own.
    in_background = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    work = start()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return asyncio.run(run(work))
