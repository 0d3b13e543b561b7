"""`skillkit pack`: make a reproducible zip of a skill."""

import zipfile
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import click

from skillkit.bundle import LeftOut, open_bundle, validate, write_zip
from skillkit.bundle.files.disk import replacing
from skillkit.cli.author.findings import print_findings
from skillkit.cli.output import count, json_option, note, one_line, print_json, result
from skillkit.errors import BundleError
from skillkit.text import listing

_PATHS_SHOWN = 5


@click.command()
@click.argument("path", default=".", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The zip to write.  [default: NAME.zip in the current folder]",
)
@json_option
def pack(path: Path, output: Path | None, as_json: bool) -> None:
    """Make a reproducible zip of a skill.

    PATH defaults to the current folder. A skill with errors is refused. Junk such as .env and .git,
    and whatever .skillignore lists, is left out and named.
    """
    if output is None:
        with open_bundle(path) as bundle:
            output = Path(f"{validate(bundle).require_valid().name}.zip")
    if output.is_file() and output.stat().st_size and not zipfile.is_zipfile(output):
        raise BundleError(f"{output} exists and is not a zip", hint="Name another file with -o.")
    with open_bundle(path, exclude=[output]) as bundle:
        report = validate(bundle)
        skill = report.require_valid()
        with replacing(output) as out:
            write_zip(bundle, out, folder=skill.name)
            digest = bundle.digest

    print_findings(path, report.warnings, err=True)
    _print_left_out(bundle.left_out)
    if as_json:
        print_json(
            {
                "path": str(output),
                "name": skill.name,
                "version": skill.version,
                "digest": digest,
                "files": [file.path for file in bundle.files],
                "left_out": [asdict(item) for item in bundle.left_out],
            }
        )
    else:
        result(f"Packed {count(len(bundle.files), 'file')} into {output}\n{digest}")


def _print_left_out(left_out: Iterable[LeftOut]) -> None:
    by_reason: dict[str, list[str]] = {}
    for item in left_out:
        by_reason.setdefault(item.reason, []).append(one_line(item.path))
    for reason, paths in by_reason.items():
        note(f"Left out {listing(paths, _PATHS_SHOWN)}: {reason}")
