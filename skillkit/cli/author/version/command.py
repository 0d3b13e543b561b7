"""`skillkit version`: show or change the version of one skill, or of all that changed."""

from dataclasses import asdict
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from skillkit.bundle.files.paths import is_skill_file
from skillkit.bundle.frontmatter.version import declared_version
from skillkit.bundle.version import PARTS, bump, normalise_label
from skillkit.cli.author.version import skill_file
from skillkit.cli.options import project_namespace_option, registry_option
from skillkit.cli.output import json_option, note, print_json, result
from skillkit.release.namespaces import NamespaceChooser

_BUMPS = (*PARTS, "auto")


def _complete_change(_context: click.Context, _argument: click.Parameter, typed: str) -> list[str]:
    return [each for each in _BUMPS if each.startswith(typed)]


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
    "change",
    required=False,
    metavar="[major|minor|patch|auto|X.Y.Z]",
    shell_complete=_complete_change,
)
@click.option("--all", "nested", is_flag=True, help="Also take the skills under a top skill.")
@click.option("--since", metavar="REV", help="Compare with a git revision, not with the registry.")
@project_namespace_option
@registry_option
@json_option
def version(
    path: Path,
    change: str | None,
    nested: bool,
    since: str | None,
    namespace: str | None,
    registry: str | None,
    as_json: bool,
) -> None:
    """Show or change the version of a skill, or of all the changed skills in a folder.

    PATH defaults to the current folder. With no change given, it also suggests the next version,
    from the diff with the published one, and `auto` takes that suggestion. A change touches
    nothing else in SKILL.md. A skill with no version counts as 0.0.0.

    In a folder of skills, only those that differ from their last release are bumped, and none
    twice. With no registry, the last release is the last git tag, or else the last commit.
    """
    if change is None and _is_change(str(path)) and not path.exists():
        path, change = Path(), str(path)
    if change is not None and not _is_change(change):
        raise click.UsageError(
            f"{change!r} is not major, minor, patch, auto or a version like 1.2.0"
        )
    if not (nested or since or change == "auto" or _is_folder_of_skills(path)):
        _version_one(path, change, namespace, registry, as_json=as_json)
        return
    if change not in (None, *_BUMPS):
        raise click.UsageError(f"To set {change}, give one skill's folder and no --all or --since.")
    from skillkit.cli.author.version.many import version_all  # Slow to import.

    version_all(
        path,
        change,
        nested=nested,
        since=since,
        namespace=namespace,
        registry=registry,
        as_json=as_json,
    )


def _version_one(
    path: Path, change: str | None, namespace: str | None, registry: str | None, *, as_json: bool
) -> None:
    document = skill_file.read_skill_file(path)
    previous = normalise_label(declared_version(document) or "")
    if not (chosen := normalise_label(change or "")):
        skill_file.require_semantic(path, document)
    label = bump(previous, change) if change in PARTS else chosen or previous
    if label and label != previous:
        skill_file.write_version(path, document, label)

    shown: dict[str, object] = {"path": str(path), "version": label, "previous": previous}
    if label and not as_json:
        result(label)  # Before the registry is asked, which may be slow.
    elif not as_json:
        note(f"The skill has no version. {skill_file.how_to_set_version(path)}")
    if change is None:
        # A bump should not pay for importing the settings and the comparison.
        from skillkit.cli.author.version.advice import advise

        namespace = NamespaceChooser(namespace).namespace_of(path)
        advice = advise(path, namespace=namespace, registry=registry)
        shown |= asdict(advice)
        if not as_json:
            advice.print()
    if as_json:
        print_json(shown)


def _is_change(text: str) -> bool:
    return text in _BUMPS or normalise_label(text) is not None


def _is_folder_of_skills(path: Path) -> bool:
    return path.is_dir() and not any(is_skill_file(each.name) for each in path.iterdir())
