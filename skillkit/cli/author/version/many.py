"""`skillkit version` for every skill under a folder."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import click

from skillkit.bundle.diff.suggestion import Suggestion
from skillkit.bundle.files.disk import skill_folder
from skillkit.bundle.version import PARTS
from skillkit.cli import output
from skillkit.cli.author.version.skill_file import read_skill_file, require_semantic, write_version
from skillkit.client.registry import connect
from skillkit.config import load_settings
from skillkit.errors import BundleError
from skillkit.release import changes, checks
from skillkit.release.candidates import candidates_of
from skillkit.release.changes import Change
from skillkit.release.checks import Checked, Upload
from skillkit.release.namespaces import NamespaceChooser
from skillkit.sources import Fetcher, path_ref
from skillkit.text import listing

_MOST_LISTED = 20


@dataclass
class Row:
    """One skill's entry in the table, and in `--json`."""

    path: str
    name: str | None
    namespace: str
    status: str
    version: str | None = None
    previous: str | None = None
    released: str | None = None
    suggestion: Suggestion | None = None
    suggested_version: str | None = None
    error: str | None = None


def version_all(
    path: Path,
    change: str | None,
    *,
    nested: bool,
    since: str | None,
    namespace: str | None,
    registry: str | None,
    as_json: bool,
) -> None:
    """Show how each skill differs from its last release or, with a `change`, bump those that do."""
    ref = path_ref(path)
    with Fetcher().open(ref if nested else ref.alone()) as opened:
        if not opened.content.folders:
            raise BundleError(f"{path} has no SKILL.md", hint="Give a folder with skills in it.")
        for notice in opened.content.notices:
            output.note(f"{path}: {notice}")
        found = map(checks.read, candidates_of(opened, NamespaceChooser(namespace)))
        skills = checks.in_source_order(list(checks.one_of_each_name(found)))
        uploads = [upload for each in skills if (upload := each.as_upload())]
        base, compared = _compare(path, uploads, since, registry)
    by_path = {each.upload.path: each for each in compared}
    rows = [_row(each, by_path.get(each.candidate.path), change) for each in skills]
    if as_json:
        output.print_json({"base": base, "skills": list(map(asdict, rows))})
    elif change:
        _print_bumps(rows)
    else:
        _print_table(rows)
    for checked, row in zip(skills, rows, strict=True):
        if row.error:
            output.error(checked.placed(row.error))
    totals = ", ".join(f"{n:,} {status}" for status, n in Counter(r.status for r in rows).items())
    output.note(f"Compared with {base}: {totals}")
    if not change and any(row.suggested_version for row in rows):
        flags = {"--since": since, "--namespace": namespace, "--registry": registry}
        words = [word for flag, value in flags.items() if value for word in (flag, value)]
        arguments = shlex.join([str(path), "auto", *["--all"] * nested, *words])
        output.note(f"To bump as advised, run: skillkit version {arguments}")
    if change and any(row.error for row in rows):
        raise click.exceptions.Exit(1)


def _compare(
    path: Path, uploads: Sequence[Upload], since: str | None, registry: str | None
) -> tuple[str, list[Change]]:
    """Return what the skills are compared with, and how each differs from that."""
    settings = load_settings(registry=registry)
    has_registry = settings.token_for(settings.registry) or "registry" in settings.model_fields_set
    if has_registry and not since:
        with connect(registry) as client:
            return client.url, changes.changes_since_published(client, uploads)
    folder = skill_folder(path) or path
    checkout = changes.checkout_of(folder)
    revision = since or checkout.last_tag() or "HEAD"
    return revision, list(changes.changes_since_revision(checkout, folder, revision, uploads))


def _row(checked: Checked, compared: Change | None, change: str | None) -> Row:
    candidate = checked.candidate
    row = Row(str(candidate.path), checked.name, candidate.namespace, "invalid")
    if compared is None:
        row.error = checked.fault
        return row
    row.status, row.released = compared.status, compared.released
    row.suggestion = compared.suggestion
    row.version = row.previous = compared.upload.label
    row.suggested_version = compared.next_label(next((p for p in PARTS if p == change), None))
    if change and row.suggested_version:
        try:
            _bump(compared.upload, row.suggested_version)
            row.version = row.suggested_version
        except BundleError as error:
            row.error = str(error)
    return row


def _bump(upload: Upload, label: str) -> None:
    """Set the version of a skill and of its copies, which would otherwise clash with it."""
    document, candidate = upload.bundle.document(), upload.candidate
    assert document
    require_semantic(upload.path, document)
    for folder in candidate.folders:
        path = Path(candidate.source.reference(folder))
        if read_skill_file(path).text == document.text:  # A link has the new version already.
            write_version(path, document, label)


def _print_bumps(rows: Sequence[Row]) -> None:
    bumped = [row for row in rows if row.version != row.previous]
    for row in bumped:
        output.result(f"{row.path}: {row.previous or 'no version'} -> {row.version}")
    if not bumped and not any(row.error for row in rows):
        output.note("No skill needs a bump.")


def _print_table(rows: Sequence[Row]) -> None:
    """Print a line for each skill. Of many, the unchanged ones are only counted."""
    if shown := [row for row in rows if len(rows) <= _MOST_LISTED or row.status != "unchanged"]:
        output.print_table(
            ["SKILL", "VERSION", "RELEASED", "STATUS", "BUMP", "NEXT", "WHY"], map(_cells, shown)
        )


def _cells(row: Row) -> list[str]:
    part = row.suggestion.part if row.suggestion else None
    reasons = [each.text for each in row.suggestion.reasons] if row.suggestion else []
    cells = [row.path, row.version, row.released, row.status, part, row.suggested_version]
    return [*(cell or "-" for cell in cells), listing(reasons, 1)]
