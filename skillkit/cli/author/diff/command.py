"""`skillkit diff`: compare two skills or versions."""

import os
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import click

from skillkit.bundle import Bundle, open_bundle, validate
from skillkit.bundle.diff.compare import Diff, compare
from skillkit.bundle.diff.suggestion import suggest_bump
from skillkit.bundle.files.disk import naming
from skillkit.cli import output
from skillkit.cli.author.diff.view import print_diff
from skillkit.cli.options import project_namespace_option, registry_option
from skillkit.config import user_path
from skillkit.errors import BundleError
from skillkit.release.namespaces import NamespaceChooser
from skillkit.sources import Fetcher, Ref, parse_ref, path_ref
from skillkit.sources.kinds import is_name


@dataclass(frozen=True)
class Side:
    title: str
    bundle: Bundle
    unapproved: bool = False


NOTHING = Side("nothing", Bundle(files=()))


@click.command()
@click.argument("first", metavar="[REF]", default=".", type=click.Path(readable=False))
@click.argument("second", metavar="[REF]", required=False, type=click.Path(readable=False))
@click.option("--stat", is_flag=True, help="Leave out the changed lines.")
@click.option("--exit-code", is_flag=True, help="Exit with 1 if anything differs.")
@project_namespace_option
@registry_option
@output.json_option
def diff(
    first: str,
    second: str | None,
    stat: bool,
    exit_code: bool,
    namespace: str | None,
    registry: str | None,
    as_json: bool,
) -> None:
    """Compare two skills or versions: metadata, requested access, files and text.

    A REF is a folder, a zip, a git URL, or a published skill such as report@1.2.0. The old
    one comes first. A folder, zip or URL alone is compared with its published default
    version, as is the current folder if no REF is given. A published version alone, such as
    report@4, is compared with the one that users had before it.
    """
    with ExitStack() as stack:
        if second is not None:
            old = _side(stack, first, second, registry)
            new = _side(stack, second, first, registry)
            if old.unapproved and "@" not in first:
                # Otherwise a reviewer would miss what both sides share, which nobody has read.
                output.note(f"{first} has no approved version, so every file is shown as new.")
                old = NOTHING
        elif os.path.lexists(first) or not is_name(first):
            new = _side(stack, first, None, registry)
            name = validate(new.bundle).require_readable().name
            folder = Path(first) if os.path.lexists(first) else None
            namespace = NamespaceChooser(namespace).namespace_of(folder)
            old = _published(stack, f"{namespace}/{name}", registry)
        elif "@" in first:
            new = _published(stack, first, registry)
            old = _predecessor(stack, first, registry)
        else:
            raise click.UsageError(f"{first!r} is no folder or zip. Give one, or two references.")
        changes = compare(old.bundle, new.bundle)
        if as_json:
            output.print_json(_as_json(old, new, changes, stat=stat))
        else:
            print_diff(changes, old=old.title, new=new.title, stat=stat)
    for which in changes.unreadable:
        if (side := old if which == "old" else new) is not NOTHING:
            output.warn(f"the frontmatter of {side.title} cannot be read, so it counts as empty")
    if exit_code and not changes.identical:
        raise click.exceptions.Exit(1)


def _side(stack: ExitStack, text: str, other: str | None, registry: str | None) -> Side:
    # Nothing is run here, so a folder may go by its bare name, as it does for diff(1).
    # In `diff report ./report`, though, the bare name can only mean the published skill.
    spelled = user_path(other) if other and not is_name(other) else None
    is_other = spelled and os.path.realpath(spelled) == os.path.realpath(text)
    ref = path_ref(text) if os.path.lexists(text) and not is_other else parse_ref(text)
    if ref.published:
        return _published(stack, text, registry)
    if path := ref.local_path():
        return _local(stack, ref, path)
    fetcher = Fetcher()
    pin = fetcher.fetch_one(fetcher.disambiguate(ref)).pin
    title = f"{ref} ({pin.ref.show_version(replace(pin, label=None))})"
    return Side(title, replace(fetcher.files(pin), folder_name=pin.name))


def _local(stack: ExitStack, ref: Ref, path: Path) -> Side:
    """Open a folder or zip as it is, since a comparison needs no readable SKILL.md."""
    with naming(path):
        bundle = stack.enter_context(open_bundle(path))
    if bundle.skill_file is None:
        raise BundleError(f"{ref} has no SKILL.md", hint="Give the folder or zip of one skill.")
    for finding in bundle.findings:
        output.warn(f"{ref}: {finding.message}")
    return Side(str(ref), bundle)


def _published(stack: ExitStack, ref: str, registry: str | None) -> Side:
    # Comparing two folders should not pay for importing the HTTP library.
    from skillkit.client.registry import connect

    with connect(registry) as client:
        (version,) = client.locate([ref])
        bundle = stack.enter_context(client.download(version))
    label = f" ({version.label})" if version.label else ""
    title = f"{version.namespace}/{version.name}@{version.version}{label}"
    return Side(title, bundle, unapproved=version.review in ("pending", "rejected"))


def _predecessor(stack: ExitStack, ref: str, registry: str | None) -> Side:
    from skillkit.client.lifecycle import predecessors_of
    from skillkit.client.registry import connect

    with connect(registry) as client:
        (version,) = client.locate([ref])
        pins = [each.pin for each in predecessors_of(client, version)]
    if not pins:
        output.note("No earlier default is still in use, so every file is shown as new.")
        return NOTHING
    for pin in pins[1:]:
        output.note(f"Users of the default had {pin}. See also: skillkit diff {pin} {version.pin}")
    return _published(stack, pins[0], registry)


def _as_json(old: Side, new: Side, changes: Diff, *, stat: bool) -> dict[str, object]:
    suggestion = suggest_bump(changes)
    return {
        "old": {"ref": old.title, "digest": old.bundle.digest},
        "new": {"ref": new.title, "digest": new.bundle.digest},
        "identical": changes.identical,
        "metadata": [asdict(each) for each in changes.metadata],
        "access": [asdict(each) for each in changes.access],
        "files": [
            {key: value for key, value in asdict(each).items() if not (stat and key == "hunks")}
            | {"lines_added": each.lines_added, "lines_removed": each.lines_removed}
            for each in changes.files
        ],
        "suggestion": asdict(suggestion) if suggestion else None,
    }
