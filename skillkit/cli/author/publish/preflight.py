"""The checks that every skill must pass before `publish` uploads any."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from skillkit.bundle import MAX_ARCHIVE_BYTES, find_skills, validate, write_zip
from skillkit.bundle.files.disk import open_named, skill_folder
from skillkit.bundle.scan import scan
from skillkit.cli import output
from skillkit.cli.author.findings import print_findings
from skillkit.cli.author.publish.report import Failure
from skillkit.client.planning import Upload
from skillkit.errors import BundleError


def check_all(paths: Sequence[Path], namespace: str, *, as_json: bool) -> list[Upload]:
    """Print all that is wrong with the skills, and raise if any of it is an error."""
    # A folder with no skill in it stands for itself, so that validation says what it lacks.
    found = dict.fromkeys(skill for path in paths for skill in find_skills(path) or [path])
    total = output.count(len(found), "skill")
    output.note(f"Checking {total}")
    by_name: dict[str, Upload] = {}
    failures = []
    for path in found:
        checked = _check(path, namespace)
        if isinstance(checked, Failure):
            failures.append(checked)
        elif (first := by_name.setdefault(checked.name, checked)).digest != checked.digest:
            clash = (
                f"{first.path} and {path} differ, but both are named {first.name}\n"
                "  Rename one, or publish it to another --namespace."
            )
            output.error(clash)
            failures.append(Failure(str(path), checked.name, error=clash))
        elif first.path.resolve() != path.resolve():
            output.note(f"{path} is a copy of {first.path}, so they count as one skill")
    if not failures:
        return list(by_name.values())
    if as_json:
        output.print_json({"published": [], "failed": list(map(asdict, failures))})
    raise BundleError(
        f"nothing was published: errors in {len(failures):,} of {total}",
        hint="Correct them, or name only the other skills.",
    )


def _check(path: Path, namespace: str) -> Upload | Failure:
    try:
        with open_named(path) as bundle:
            digest = bundle.digest  # Taken first, so that it cannot cover an unchecked edit.
            report, scanned = validate(bundle), scan(bundle)
            findings = [*report.findings, *scanned.findings]
            print_findings(path, findings, err=True)
            for each in bundle.left_out:
                output.note(f"{(skill_folder(path) or path) / each.path}: left out ({each.reason})")
            if report.errors or scanned.errors:
                return Failure(str(path), report.skill.name if report.skill else None, findings)
            skill = report.require_valid()
            if bundle.size > MAX_ARCHIVE_BYTES // 2:  # Only packing shows whether the zip fits.
                with tempfile.TemporaryFile() as trial:
                    write_zip(bundle, trial, folder=skill.name)
    except BundleError as error:
        output.error(str(error))
        return Failure(str(path), error=str(error))
    return Upload(
        path=path, namespace=namespace, name=skill.name, label=skill.version, digest=digest
    )
