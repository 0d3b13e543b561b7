"""Write what a skill was found to need into its `requirements.txt` and `package.json`."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from skillkit.bundle.files.disk import replacing
from skillkit.bundle.needs import requirements
from skillkit.bundle.needs.declarations import parse_package_json
from skillkit.bundle.needs.model import Kind, Need
from skillkit.bundle.needs.requirements import decode
from skillkit.bundle.needs.specs import parse_spec
from skillkit.errors import BundleError

# Takes a file's name, its content and the needs. Gives the new content and the needs it added.
_Editor = Callable[[str, bytes, Sequence[Need]], tuple[bytes, Sequence[Need]]]


def is_declarable(need: Need) -> bool:
    """Return whether a need is certain enough to declare without asking the author."""
    return need.kind != "program" and need.evidence in ("script", "install-line") and not need.guess


def declare(folder: Path, needs: Sequence[Need]) -> Mapping[Path, Sequence[Need]]:
    """Add the declarable needs to the skill's files, and return those added to each file.

    Raises `BundleError`, having written nothing, if a file cannot be added to.
    """
    edits = {}
    for kind, (file_name, edit) in _FILES.items():
        if wanted := [need for need in needs if need.kind == kind and is_declarable(need)]:
            path = _place_for(folder, file_name)
            edits[path] = edit(str(path), path.read_bytes() if path.exists() else b"", wanted)
    for path, (data, added) in edits.items():
        if added:
            with replacing(path) as out:
                out.write(data)
    return {path: added for path, (_, added) in edits.items() if added}


def _place_for(folder: Path, file_name: str) -> Path:
    """Return the file that the author already keeps, or else a new one beside SKILL.md."""
    kept = (*sorted(folder.glob("*")), *sorted(folder.glob("scripts/*")))
    path = next((each for each in kept if each.name.lower() == file_name), folder / file_name)
    if not path.resolve().is_relative_to(folder.resolve()):
        raise BundleError(
            f"{path} is a link that leads out of the skill", hint="Replace the link with a file."
        )
    if path.exists():
        requirements.check_size(str(path), path.stat().st_size)
    return path


def _add_requirements(
    name: str, data: bytes, needs: Sequence[Need]
) -> tuple[bytes, Sequence[Need]]:
    text = decode(data)
    listed = set()
    for line, entry in requirements.listed_requirements(text):
        if "--hash" in entry:
            wanted = ", ".join(need.requirement for need in needs)
            raise BundleError(
                f"{name}:{line}: the file has hashes, so pip would refuse a line without one",
                hint=f"Add these to its source, and compile it again: {wanted}",
            )
        with suppress(BundleError):
            # A package that is listed with a URL is listed too.
            listed.add(parse_spec("python", entry.partition("@")[0])[0])
    added = [need for need in needs if need.name not in listed]
    lines = [need.requirement for need in added]
    if text and not text.endswith(("\n", "\r")):
        lines.insert(0, "")
    addition = "".join(line + _line_end(text) for line in lines)
    return data + addition.encode(requirements.encoding_of(data)), added


def _add_dependencies(
    name: str, data: bytes, needs: Sequence[Need]
) -> tuple[bytes, Sequence[Need]]:
    text = decode(data)
    manifest = parse_package_json(name, text if text.strip() else '{"private": true}')
    if "\ufffd" in text:
        raise BundleError(f"{name} is not UTF-8", hint="Save it as UTF-8, which npm expects.")
    listed = {
        package
        for section, packages in manifest.items()
        if section.lower().endswith("dependencies") and isinstance(packages, dict)
        for package in packages
    }
    added = [need for need in needs if need.name not in listed]
    manifest.setdefault("dependencies", {}).update(
        (need.name, need.requirement[len(need.name) + 1 :] or "*") for need in added
    )
    # As npm does, keep the file's indent and line ends.
    indent = re.search(r"[\r\n]([ \t]+)", text)
    written = json.dumps(manifest, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    return written.replace("\n", _line_end(text)).encode(errors="backslashreplace"), added


def _line_end(text: str) -> str:
    return match[0] if (match := re.search(r"\r\n?|\n", text)) else "\n"


_FILES: dict[Kind, tuple[str, _Editor]] = {
    "python": ("requirements.txt", _add_requirements),
    "npm": ("package.json", _add_dependencies),
}
