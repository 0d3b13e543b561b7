"""Options that the registry's commands share."""

from pathlib import Path
from typing import get_args

import click

from skillkit import config, wire
from skillkit.cli.help import section
from skillkit.cli.options import combined, registry_option
from skillkit.cli.output import json_option

ROLES = click.Choice(get_args(wire.Role))


def _folder(_context: click.Context, _option: click.Parameter, data: Path | None) -> Path:
    return config.user_path(data) if data else config.data_dir() / "registry"


client_options = combined(registry_option, json_option)

# These give the arguments of `open_registry`.
storage_options = combined(
    click.option(
        "--data",
        type=click.Path(file_okay=False, path_type=Path),
        callback=_folder,
        envvar="SKILLKIT_DATA",
        show_envvar=True,
        metavar="DIR",
        help="The registry's folder.  [default: `registry` in skillkit's data folder]",
    ),
    section(
        "Storage",
        click.option(
            "--database",
            envvar="SKILLKIT_DATABASE",
            show_envvar=True,
            metavar="URL",
            help="postgresql://USER@HOST/NAME, in place of SQLite in --data.",
        ),
        click.option(
            "--blobs",
            envvar="SKILLKIT_BLOBS",
            show_envvar=True,
            metavar="URL",
            help="s3://BUCKET/PREFIX for the skills' archives, in place of files in --data.",
        ),
    ),
)
