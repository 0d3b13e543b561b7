"""`skillkit publish`."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click

from skillkit import wire
from skillkit.bundle import (
    MAX_ARCHIVE_BYTES,
    find_skills,
    is_valid_name,
    validate,
    write_zip,
)
from skillkit.bundle.disk import skill_folder
from skillkit.cli import output
from skillkit.cli.options import registry_option
from skillkit.client.registry import RegistryClient, connect
from skillkit.client.sources import opened
from skillkit.errors import BundleError, ConflictError


@dataclass(frozen=True)
class Candidate:
    """A skill that has passed validation."""

    path: Path
    name: str
    digest: str


@click.command()
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option("--namespace", metavar="NAME", help="Publish as NAME/skill. [default: default]")
@click.option("--no-default", is_flag=True, help="Leave each skill's default version as it is.")
@registry_option
@output.json_option
def publish(
    paths: tuple[Path, ...],
    namespace: str | None,
    no_default: bool,
    registry: str | None,
    as_json: bool,
) -> None:
    """Upload skills to the registry, if none of them has an error.

    PATH is a skill's folder, a zip, or a folder with skills anywhere inside. A new version
    becomes the default unless it is a prerelease. Unchanged content makes no new version.
    """
    if namespace is not None and not is_valid_name(namespace):
        raise click.BadParameter("use a-z, 0-9 and single hyphens.", param_hint="--namespace")
    candidates = _check_all(paths)
    published: list[wire.Publication] = []
    try:
        with connect(registry) as client:
            for candidate in candidates:
                default = False if no_default else None
                if publication := _upload(client, candidate, namespace, default):
                    published.append(publication)
                    if not as_json:
                        output.result(_summary(publication))
    finally:
        # What was published stays published, so a script must hear of it even after a failure.
        if as_json and published:
            output.print_json({"published": [_entry(each) for each in published]})
    if len(published) < len(candidates):
        raise click.exceptions.Exit(1)


def _check_all(paths: Sequence[Path]) -> list[Candidate]:
    # A folder with no skill in it stands for itself, so that validation says what it lacks.
    found = dict.fromkeys(skill for path in paths for skill in find_skills(path) or [path])
    by_name: dict[str, Candidate] = {}
    faulty = 0
    for path in found:
        candidate = _check(path)
        if candidate is None:
            faulty += 1
        elif (first := by_name.setdefault(candidate.name, candidate)).digest != candidate.digest:
            faulty += 1
            output.error(
                f"{first.path} and {path} differ, but both are named {first.name}\n"
                "  Rename one, or publish it to another --namespace."
            )
    if faulty:
        raise BundleError(
            f"nothing was published: errors in {faulty:,} of {output.count(len(found), 'skill')}",
            hint="Correct them, or name only the other skills.",
        )
    return list(by_name.values())


def _check(path: Path) -> Candidate | None:
    """Print all that is wrong with a skill. None if any of it is an error."""
    try:
        with opened(path) as bundle:
            report = validate(bundle)
            place = skill_folder(path) or path
            for finding in report.findings:
                output.note(f"{replace(finding, file=str(place / finding.file))}")
                output.note(f"  {finding.remedy}")
            for each in bundle.left_out:
                output.note(f"{place / each.path}: left out ({each.reason})")
            if report.errors:
                return None
            name = report.require_valid().name
            if bundle.size > MAX_ARCHIVE_BYTES // 2:  # Only packing shows whether the zip fits.
                with tempfile.TemporaryFile() as trial:
                    write_zip(bundle, trial, folder=name)
            return Candidate(path, name, bundle.digest)
    except BundleError as error:
        output.error(str(error))
        return None


def _upload(
    client: RegistryClient, candidate: Candidate, namespace: str | None, default: bool | None
) -> wire.Publication | None:
    """None if the registry refuses this skill, which says nothing about the next."""
    try:
        with opened(candidate.path) as bundle:
            return client.publish(bundle, name=candidate.name, namespace=namespace, default=default)
    except ConflictError as error:
        output.error(f"{candidate.path}: {error}")
        return None


def _summary(publication: wire.Publication) -> str:
    version = publication.version
    details = [
        *([version.label] if version.label else []),
        "default"
        if publication.skill.default_version == version.version
        else f"the default is still @{publication.skill.default_version}",
    ]
    return (
        f"{'Published' if publication.created else 'Unchanged'} {version.namespace}/{version.name}"
        f"@{version.version} ({', '.join(details)}) {version.skill_id}"
    )


def _entry(publication: wire.Publication) -> dict[str, object]:
    fields = publication.version.model_dump(
        include={"name", "version", "digest", "namespace", "label"}
    )
    return {"id": publication.skill.id, **fields, "created": publication.created}
