"""The options that say where a registry keeps its state."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from skillkit import config

Command = TypeVar("Command", bound=Callable[..., Any])


def storage_options(command: Command) -> Command:
    """Passes `data`, `database` and `blobs`, as `open_registry` takes them."""
    options = [
        click.option(
            "--data",
            type=click.Path(file_okay=False, path_type=Path),
            callback=_folder,
            envvar="SKILLKIT_DATA",
            show_envvar=True,
            metavar="DIR",
            help="Where to keep the skills.  [default: `registry` in skillkit's data folder]",
        ),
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
            help="s3://BUCKET/PREFIX, in place of files in --data.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _folder(_context: click.Context, _option: click.Parameter, data: Path | None) -> Path:
    return config.user_path(data) if data else config.data_dir() / "registry"
