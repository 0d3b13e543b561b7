"""Reads and writes the version in the SKILL.md of a skill on disk."""

import shlex
from pathlib import Path

from skillkit.bundle.files.disk import open_bundle, replacing, skill_folder
from skillkit.bundle.frontmatter.document import Document, read_document
from skillkit.bundle.frontmatter.version import declared_version, with_version
from skillkit.bundle.version import normalise_label
from skillkit.errors import BundleError


def read_skill_file(path: Path) -> Document:
    with open_bundle(path) as bundle:
        if bundle.skill_file is None:
            raise BundleError(f"{path} has no SKILL.md", hint="Give the folder of one skill.")
        return read_document(bundle.skill_file.path, bundle.skill_file.read())


def how_to_set_version(path: Path) -> str:
    return f"Set one: skillkit version {shlex.quote(str(path))} 1.0.0"


def require_semantic(path: Path, document: Document) -> None:
    """Refuse a version that cannot be counted from, since a bump would lose it."""
    if (written := declared_version(document)) and not normalise_label(written):
        message = f"the version {written!r} is not a semantic version"
        raise BundleError(message, hint=how_to_set_version(path))


def write_version(path: Path, document: Document, label: str) -> None:
    folder = skill_folder(path)
    if folder is None:
        raise BundleError(
            "cannot change the version inside a zip",
            hint="Change it in the skill's folder, then pack that again.",
        )
    edited = with_version(document, label)
    with replacing(folder / document.path) as out:
        out.write(edited)
