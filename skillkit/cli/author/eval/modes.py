"""Keeps a mode of `skillkit eval` from ignoring a flag that it has no use for."""

from collections.abc import Collection

import click

from skillkit.cli.options import typed_options

SHARED_FLAGS = (
    *("cases_file", "registry", "offline", "sandbox", "image", "mounts", "with_packages"),
    *("profile", "model", "base_url", "api", "reasoning_effort", "context_window"),
)
"""These parameters mean the same in a draft, a trigger run and an eval."""


def refuse_other_flags(context: click.Context, mode: str, allowed: Collection[str]) -> None:
    """Raise a usage error if a flag was typed whose parameter is not among the `allowed`."""
    for option in typed_options(context):
        if option.name not in allowed and mode not in option.opts:
            raise click.UsageError(f"{option.opts[0]} does not go with {mode}.")
