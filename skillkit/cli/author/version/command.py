"""`skillkit version`: show or change a skill's version."""

import shlex
from dataclasses import asdict
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from skillkit.bundle.files.disk import open_bundle, replacing, skill_folder
from skillkit.bundle.frontmatter.document import Document, read_document
from skillkit.bundle.frontmatter.version import declared_version, with_version
from skillkit.bundle.version import PARTS, bump, normalise_label
from skillkit.cli.options import namespace_option, registry_option
from skillkit.cli.output import json_option, note, print_json, result
from skillkit.errors import BundleError


def _complete_change(_context: click.Context, _argument: click.Parameter, typed: str) -> list[str]:
    return [part for part in PARTS if part.startswith(typed)]


def _complete_first(
    context: click.Context, argument: click.Parameter, typed: str
) -> list[str] | list[CompletionItem]:
    """Complete a path or, inside a skill's folder, a change, which may come first there."""
    changes = _complete_change(context, argument, typed) if Path("SKILL.md").exists() else []
    return changes or argument.type.shell_complete(context, argument, typed)


@click.command()
@click.argument(
    "path", default=".", type=click.Path(path_type=Path), shell_complete=_complete_first
)
@click.argument(
    "change", required=False, metavar="[major|minor|patch|X.Y.Z]", shell_complete=_complete_change
)
@namespace_option
@registry_option
@json_option
def version(
    path: Path, change: str | None, namespace: str, registry: str | None, as_json: bool
) -> None:
    """Show or change a skill's version.

    PATH defaults to the current folder. With no change given, it also suggests the next version,
    from the diff with the published one. A change touches nothing else in SKILL.md. A skill with
    no version counts as 0.0.0.
    """
    if change is None and _is_change(str(path)) and not path.exists():
        path, change = Path(), str(path)
    if change is not None and not _is_change(change):
        raise click.UsageError(f"{change!r} is not major, minor, patch or a version like 1.2.0")
    document = _read(path)
    set_one = f"Set one: skillkit version {shlex.quote(str(path))} 1.0.0"
    written = declared_version(document)
    previous = normalise_label(written or "")
    chosen = normalise_label(change or "")
    if written and not previous and not chosen:
        raise BundleError(f"the version {written!r} is not a semantic version", hint=set_one)
    label = bump(previous, change) if change in PARTS else chosen or previous
    if label and label != previous:
        _write(path, document, label)

    shown: dict[str, object] = {"path": str(path), "version": label, "previous": previous}
    if label and not as_json:
        result(label)  # Before the registry is asked, which may be slow.
    elif not as_json:
        note(f"The skill has no version. {set_one}")
    if change is None:
        # A bump should not pay for importing the settings and the comparison.
        from skillkit.cli.author.version.advice import advise

        advice = advise(path, namespace=namespace, registry=registry)
        shown |= asdict(advice)
        if not as_json:
            advice.print()
    if as_json:
        print_json(shown)


def _is_change(text: str) -> bool:
    return text in PARTS or normalise_label(text) is not None


def _read(path: Path) -> Document:
    with open_bundle(path) as bundle:
        if bundle.skill_file is None:
            raise BundleError(f"{path} has no SKILL.md", hint="Give the folder of one skill.")
        return read_document(bundle.skill_file.path, bundle.skill_file.read())


def _write(path: Path, document: Document, label: str) -> None:
    folder = skill_folder(path)
    if folder is None:
        raise BundleError(
            "cannot change the version inside a zip",
            hint="Change it in the skill's folder, then pack that again.",
        )
    edited = with_version(document, label)
    with replacing(folder / document.path) as out:
        out.write(edited)
