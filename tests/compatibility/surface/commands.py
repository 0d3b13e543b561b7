"""The installed command's subcommands, with their flags, arguments and choices."""

from importlib.metadata import entry_points

import click

from tests.compatibility.surface.terms import Surface


def current() -> Surface:
    (script,) = set(entry_points(group="console_scripts", name="skillkit"))
    return describe("skillkit", script.load())


def describe(path: str, command: click.Command) -> Surface:
    """`#1` is the first argument. `=` follows what takes a value, and `...` what may repeat."""
    terms = set()
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for place, argument in enumerate(arguments, start=1):
        terms |= _terms(argument, [f"#{place}"], takes_value=True)
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden:
            names = option.opts + option.secondary_opts
            terms |= _terms(option, names, takes_value=not (option.is_flag or option.count))
    surface = {path: terms}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            surface |= describe(f"{path} {name}", command.get_command(context, name))
    return surface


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
