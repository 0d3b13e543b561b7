"""The installed command's subcommands, with their flags, arguments and choices."""

from collections.abc import Iterator
from importlib.metadata import entry_points

import click

from tests.compatibility.surface.terms import Surface


def installed() -> click.Command:
    (script,) = set(entry_points(group="console_scripts", name="skillkit"))
    return script.load()


def walk(path: str = "skillkit", command: click.Command | None = None) -> Iterator[tuple]:
    """Yield each command's path and the command, starting with the installed one."""
    command = command or installed()
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from walk(f"{path} {name}", command.get_command(context, name))


def current() -> Surface:
    return {path: describe(command) for path, command in walk()}


def parameters(command: click.Command) -> dict[str, click.Parameter]:
    """Return the arguments, of which `#1` is the first, and the options by their longest flag."""
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    options = [each for each in command.params if isinstance(each, click.Option)]
    by_place = {f"#{place}": each for place, each in enumerate(arguments, start=1)}
    return by_place | {max(each.opts, key=len): each for each in options if not each.hidden}


def describe(command: click.Command) -> set[str]:
    """In a term, `=` follows what takes a value, and `...` what may repeat."""
    terms = set()
    for name, each in parameters(command).items():
        if isinstance(each, click.Option):
            names = each.opts + each.secondary_opts
            terms |= _terms(each, names, takes_value=not (each.is_flag or each.count))
        else:
            terms |= _terms(each, [name], takes_value=True)
    return terms


def _terms(parameter: click.Parameter, names: list[str], *, takes_value: bool) -> set[str]:
    longest = max(names, key=len)
    terms = {f"{name}=" if takes_value else name for name in names}
    terms |= {f"{longest}={choice}" for choice in getattr(parameter.type, "choices", ())}
    if parameter.multiple or parameter.nargs == -1:
        terms.add(f"{longest}...")
    if parameter.envvar:
        terms.add(f"${parameter.envvar}")
    if parameter.required:
        terms.add(f"!{longest}")
    return terms
