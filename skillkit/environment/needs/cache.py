"""Remember each skill's needs by its digest, so that a run loads no parser."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

from skillkit.about import __version__
from skillkit.bundle.needs.model import STRONGEST_FIRST, Kind, Need, Needs
from skillkit.config import cache_dir
from skillkit.files import write_atomically

# Raise this with any change to what is found.
FINDER_VERSION = 4


def find_needs(folder: Path) -> Needs:
    """Read the skill in `folder`. Raises `BundleError` if its files cannot be read."""
    from skillkit.bundle import read_folder
    from skillkit.bundle.needs.finder import read_needs  # Slow to import.

    return read_needs(read_folder(folder))


def cached_needs(folder: Path, digest: str) -> Needs:
    """Return what `find_needs` gives, reading the skill only if `digest` is new."""
    key = hashlib.sha256(f"{__version__} {FINDER_VERSION} {digest}".encode()).hexdigest()
    path = cache_dir() / "needs" / f"{key}.json"
    with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
        return _from_json(json.loads(path.read_bytes()))

    needs = find_needs(folder)
    with suppress(OSError):
        write_atomically(path, json.dumps(asdict(needs)).encode(), durable=False)
    return needs


def _from_json(record: Any) -> Needs:
    found = tuple(Need(**fields) for fields in record["found"])
    warnings = tuple(record["warnings"])
    texts = [*warnings, *(text for n in found for text in (n.name, n.requirement, n.file))]
    if not all(isinstance(text, str) for text in texts) or not all(
        need.kind in get_args(Kind) and need.evidence in STRONGEST_FIRST for need in found
    ):
        raise ValueError("the record is damaged")
    return Needs(found, warnings)
