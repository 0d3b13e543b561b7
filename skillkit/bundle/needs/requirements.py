"""Read the packages that a skill declares in `requirements.txt` or in scripts' inline metadata."""

import codecs
import re
from collections.abc import Iterator
from itertools import takewhile

from skillkit.errors import BundleError

MAX_REQUIREMENTS = 500
MAX_BYTES = 1 << 20
MAX_SPEC_LENGTH = 500

_COMMENT = re.compile(r"(?:^|\s)#.*")
_HASH = re.compile(r"--hash[= ](sha(?:256|384|512):[0-9a-f]+)")
# Markers and `===` admit any text, which an installer might read as an option or a variable.
_PLAIN = re.compile(r"""(?!.* -)\w[\w .,;<>=!~*+()\[\]"'-]*""", re.ASCII)
_ARCHIVES = (".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".tbz", ".xz", ".txz", ".zst", ".lzma")
_OPENING, _CLOSING = "# /// script", "# ///"


def normalise(text: str) -> str:
    """Return a requirement's canonical form, with its hashes. Refuse URLs, paths and options."""
    # Imported here because every run reads this module, and few skills ask for packages.
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    line = " ".join(text.split())
    wanted = _HASH.sub("", line).strip()
    refusal = BundleError(
        f"{wanted[:80]!r} does not name a package in the index",
        hint="Write it like openpyxl>=3.1. URLs, paths and options such as -r are not followed.",
    )
    if len(wanted) > MAX_SPEC_LENGTH or not _PLAIN.fullmatch(wanted):
        raise refusal
    try:
        requirement = Requirement(wanted)
    except (InvalidRequirement, RecursionError) as error:
        raise refusal from error
    if requirement.name.lower().endswith(_ARCHIVES):
        raise refusal
    requirement.name = canonicalize_name(requirement.name)
    hashes = (f"--hash={digest}" for digest in sorted(set(_HASH.findall(line))))
    return " ".join([str(requirement), *hashes])


def without_hashes(requirement: str) -> str:
    return requirement.partition(" --hash=")[0]


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise BundleError(f"{name} is larger than 1 MB", hint="List only what the scripts import.")


def encoding_of(data: bytes) -> str:
    # `pip freeze > requirements.txt` writes UTF-16 in Windows PowerShell.
    if data.startswith(codecs.BOM_UTF16_LE):
        return "utf-16-le"
    return "utf-16-be" if data.startswith(codecs.BOM_UTF16_BE) else "utf-8"


def decode(data: bytes) -> str:
    return data.decode(encoding_of(data), errors="replace").removeprefix("\ufeff")


def listed_requirements(text: str) -> Iterator[tuple[int, str]]:
    """Yield the line and the text of each entry of a requirements file."""
    continued: list[str] = []
    for number, line in enumerate([*text.splitlines(), ""], start=1):
        content = _COMMENT.sub("", line).strip()
        if content.endswith("\\"):
            continued.append(content[:-1])
            continue
        if whole := " ".join([*continued, content]).strip():
            yield number - len(continued), whole
        continued = []


def inline_requirements(name: str, source: str) -> Iterator[tuple[int, str]]:
    """Yield each dependency in a script's `# /// script` block (PEP 723), with its line."""
    if _OPENING not in source:
        return
    lines = [line.rstrip() for line in source.split("\n")]
    if _OPENING not in lines:
        return
    start = lines.index(_OPENING) + 1
    place = f"{name}:{start}"
    comments = list(takewhile(lambda line: line.startswith("#"), lines[start:]))
    if _CLOSING not in comments:
        raise BundleError(
            f"{place}: the script's metadata is never closed",
            hint=f"Start each of its lines with #, and end it with the line: {_CLOSING}",
        )
    hint = 'Write it like: # dependencies = ["openpyxl>=3.1"]'
    import tomllib  # Every run reads this module, and few scripts have such a block.

    try:
        table = tomllib.loads("\n".join(line[1:] for line in comments[: comments.index(_CLOSING)]))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BundleError(f"{place}: the metadata is not valid TOML: {error}", hint=hint) from error
    dependencies = table.get("dependencies", [])
    if not isinstance(dependencies, list) or not all(isinstance(d, str) for d in dependencies):
        raise BundleError(f"{place}: `dependencies` is not a list of strings", hint=hint)
    for dependency in dependencies:
        yield start, dependency
