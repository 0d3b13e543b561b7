"""`skillkit new`: start a skill."""

import shlex
from pathlib import Path

import click

from skillkit.bundle.scaffold import create_skill
from skillkit.cli.output import json_option, note, print_json, result


@click.command()
@click.argument("folder", metavar="NAME", type=click.Path(path_type=Path))
@click.option("--description", help="What the skill does, and when an agent should use it.")
@json_option
def new(folder: Path, description: str | None, as_json: bool) -> None:
    """Start a skill, with a script and an eval case.

    NAME may be a path, whose last part names the skill. Nothing is overwritten.

    \b
      skillkit new word-count --description "Counts words. Use for any text."
    """
    paths = [file.path for file in create_skill(folder, description=description).files]
    if as_json:
        print_json({"path": str(folder), "name": folder.name, "files": paths})
        return
    result("\n  ".join([f"Created {folder}", *paths]))
    note(f"Edit its SKILL.md, then run: skillkit validate {shlex.quote(str(folder))}")
