"""The checks that every skill must pass before `publish` uploads any."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from skillkit.bundle import MAX_ARCHIVE_BYTES, find_skills, validate, write_zip
from skillkit.bundle.disk import skill_folder
from skillkit.bundle.scan import scan
from skillkit.cli import output
from skillkit.cli.author.findings import print_findings
from skillkit.client.planning import Candidate
from skillkit.client.sources import opened
from skillkit.errors import BundleError


def check_all(paths: Sequence[Path], namespace: str) -> list[Candidate]:
    """Print all that is wrong with the skills, and raise if any of it is an error."""
    # A folder with no skill in it stands for itself, so that validation says what it lacks.
    found = dict.fromkeys(skill for path in paths for skill in find_skills(path) or [path])
    output.note(f"Checking {output.count(len(found), 'skill')}")
    by_name: dict[str, Candidate] = {}
    faulty = 0
    for path in found:
        candidate = _check(path, namespace)
        if candidate is None:
            faulty += 1
        elif (first := by_name.setdefault(candidate.name, candidate)).digest != candidate.digest:
            faulty += 1
            output.error(
                f"{first.path} and {path} differ, but both are named {first.name}\n"
                "  Rename one, or publish it to another --namespace."
            )
        elif first.path.resolve() != path.resolve():
            output.note(f"{path} is a copy of {first.path}, so they count as one skill")
    if faulty:
        raise BundleError(
            f"nothing was published: errors in {faulty:,} of {output.count(len(found), 'skill')}",
            hint="Correct them, or name only the other skills.",
        )
    return list(by_name.values())


def _check(path: Path, namespace: str) -> Candidate | None:
    try:
        with opened(path) as bundle:
            digest = bundle.digest  # Taken first, so that it cannot cover an unchecked edit.
            report, scanned = validate(bundle), scan(bundle)
            print_findings(path, [*report.findings, *scanned.findings], err=True)
            for each in bundle.left_out:
                output.note(f"{(skill_folder(path) or path) / each.path}: left out ({each.reason})")
            if report.errors or scanned.errors:
                return None
            skill = report.require_valid()
            if bundle.size > MAX_ARCHIVE_BYTES // 2:  # Only packing shows whether the zip fits.
                with tempfile.TemporaryFile() as trial:
                    write_zip(bundle, trial, folder=skill.name)
    except BundleError as error:
        output.error(str(error))
        return None
    return Candidate(
        path=path, namespace=namespace, name=skill.name, label=skill.version, digest=digest
    )
