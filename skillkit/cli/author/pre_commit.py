"""`skillkit pre-commit`: what the hook in `.pre-commit-hooks.yaml` runs."""

import os
import subprocess
from pathlib import Path

import click

from skillkit.bundle.files.paths import is_skill_file
from skillkit.cli.author.scan import scan
from skillkit.cli.author.validate import validate
from skillkit.files import find_program


@click.command("pre-commit")
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
@click.option("--strict", is_flag=True, help="Fail on the validator's warnings too.")
@click.option("--fix", is_flag=True, help="Mend what can be mended.")
def pre_commit(files: tuple[Path, ...], strict: bool, fix: bool) -> None:
    """Validate and scan the skills that FILES, and files staged for deletion, belong to."""
    folders = {file.parent for file in [*files, *_staged_deletions()]}
    skills = sorted({str(skill) for folder in folders if (skill := _skill_around(folder))})
    if not skills:
        return
    flags = [flag for flag, given in (("--strict", strict), ("--fix", fix)) if given]
    codes = [
        validate.main([*flags, "--", *skills], standalone_mode=False),
        scan.main(["--", *skills], standalone_mode=False),
    ]
    if any(codes):
        raise click.exceptions.Exit(1)


def _staged_deletions() -> list[Path]:
    """Return the staged deletions, which pre-commit omits although they can break links."""
    arguments = "diff --cached --name-only --relative --no-renames --diff-filter=D -z"
    try:
        command = [find_program("git"), *arguments.split()]
        listing = subprocess.run(command, capture_output=True, check=False).stdout
    except OSError:  # There is no git.
        return []
    return [Path(os.fsdecode(name)) for name in listing.split(b"\0") if name]


def _skill_around(folder: Path) -> Path | None:
    """Return the outermost skill around `folder`. Checking it also finds those inside it."""
    for place in reversed([folder, *folder.parents]):
        if any(is_skill_file(entry.name) for entry in place.glob("*.[mM][dD]")):
            return place
    return None
