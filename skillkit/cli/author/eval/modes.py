"""Keeps a mode of `skillkit eval` from ignoring a flag that it has no use for."""

from collections.abc import Collection

import click
from click.core import ParameterSource


def refuse_other_flags(context: click.Context, mode: str, allowed: Collection[str]) -> None:
    """Raise a usage error if a flag was typed whose parameter is not among the `allowed`."""
    for option in context.command.params:
        is_typed = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if is_typed and option.name not in allowed and mode not in option.opts:
            raise click.UsageError(f"{option.opts[0]} does not go with {mode}.")
