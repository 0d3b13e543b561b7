"""Undoes what a checkout on another system does to a skill: its line ends and executable bits.

A digest does not say which files were changed, so the likely cases are tried in turn. Only one that
gives the very digest is taken, so the result is exactly what was pinned.
"""

import hashlib
import io
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, islice, product
from pathlib import PurePosixPath

from skillkit.bundle.files.bundle import Bundle, BundleFile, digest_of
from skillkit.bundle.files.unpacked import SHEBANG

_MOST_COMBINED = 8
_MOST_LINES_HASHED = 200_000
_SCRIPT_SUFFIXES = (".sh", ".py", ".js", ".rb")


def as_pinned(bundle: Bundle, digest: str, tracked_executables: Collection[str]) -> Bundle | None:
    """Return the bundle with the line ends and executable bits that give `digest`, if some do.

    `tracked_executables` has the paths that git records as executable.
    """
    if bundle.digest == digest:
        return bundle
    converted: dict[str, BundleFile] = {}
    hashes: dict[str, str] = {}
    with_crlf, with_shebang = set(), set()
    for file in bundle.files:
        data = file.read()
        if SHEBANG.match(data):
            with_shebang.add(file.path)
        if b"\n" in data and b"\0" not in data:
            other = _with_other_line_ends(data)
            converted[file.path] = _converted(file, len(other))
            hashes[file.path] = hashlib.sha256(other).hexdigest()
            if len(other) < len(data):
                with_crlf.add(file.path)

    paths = {file.path for file in bundle.files}
    executable = {file.path for file in bundle.files if file.executable}
    scripts = with_shebang | {path for path in paths if path.endswith(_SCRIPT_SUFFIXES)}
    modes = [executable, set(tracked_executables), with_shebang, set(), paths]
    line_ends = [set(), with_crlf, converted.keys() - with_crlf]
    cases = chain(
        product(line_ends, modes),
        product(_subsets(with_crlf or converted), modes),
        product(line_ends, _subsets(scripts)),
    )
    for flipped, runs in islice(cases, _MOST_LINES_HASHED // max(len(paths), 1)):
        rows = (
            (
                file.path in runs,
                hashes[file.path] if file.path in flipped else file.sha256,
                file.path,
            )
            for file in bundle.files
        )
        if digest_of(rows) == digest:
            files = (
                converted[file.path] if file.path in flipped else file for file in bundle.files
            )
            return replace(
                bundle, files=tuple(replace(file, executable=file.path in runs) for file in files)
            )
    return None


def _with_other_line_ends(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n") if b"\r\n" in data else data.replace(b"\n", b"\r\n")


def _converted(file: BundleFile, size: int) -> BundleFile:
    return replace(file, size=size, opener=lambda: io.BytesIO(_with_other_line_ends(file.read())))


def _subsets(paths: Collection[str]) -> Iterator[set[str]]:
    """Yield every choice of a few paths. Many are chosen by suffix, as `.gitattributes` would."""
    groups = defaultdict(list)
    for path in sorted(paths):
        groups[PurePosixPath(path).suffix if len(paths) > _MOST_COMBINED else path].append(path)
    units: Sequence[list[str]] = list(groups.values()) if len(groups) <= _MOST_COMBINED else []
    for size in range(1, len(units) + 1):
        for chosen in combinations(units, size):
            yield set(chain.from_iterable(chosen))
