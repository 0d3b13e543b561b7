"""What every source of skills gives, and the simplest source: a folder or a zip."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from skillkit.bundle import Bundle, Skill, open_bundle, validate
from skillkit.client.cache import Cache
from skillkit.config import user_path
from skillkit.errors import BundleError

if TYPE_CHECKING:
    from skillkit import wire


@dataclass(frozen=True, kw_only=True)
class Fetched:
    """A readable skill whose files, in the cache's `folder`, have just been verified."""

    ref: str
    skill: Skill
    digest: str
    folder: Path
    version: "wire.Version | None"
    warnings: Sequence[str]


class LocalSource:
    """Folders and zips. They are copied, so that a later edit cannot change a running agent."""

    def __init__(self, cache: Cache, base: Path = Path()) -> None:
        self._cache = cache
        self._base = base

    def snapshot(self, ref: str) -> Fetched:
        with opened(self._base / user_path(ref)) as bundle:
            skill, warnings = read_leniently(bundle)
            folder = self._cache.put(bundle)
        return Fetched(
            ref=ref,
            skill=skill,
            digest=bundle.digest,
            folder=folder,
            version=None,
            warnings=warnings,
        )


def read_cached(cache: Cache, digest: str, name: str) -> Fetched | None:
    """The skill with this digest, if the cache has it intact."""
    if not (bundle := cache.get(digest)):
        return None
    skill, _ = read_leniently(replace(bundle, folder_name=name))  # Its SKILL.md may have no name.
    folder = cache.folder(digest)
    return Fetched(ref=name, skill=skill, digest=digest, folder=folder, version=None, warnings=())


@contextmanager
def opened(path: Path) -> Iterator[Bundle]:
    """`open_bundle` for one path among many: its errors say which."""
    try:
        with open_bundle(path) as bundle:
            yield bundle
    except BundleError as error:
        raise naming(path, error) from error.__cause__


def naming(path: Path, error: BundleError) -> BundleError:
    """The same error, made to say which path it is about."""
    if not error.message.startswith(f"{path} "):
        error.message = f"{path}: {error.message}"
    return error


def read_leniently(bundle: Bundle) -> tuple[Skill, list[str]]:
    """The skill, and all that had to be forgiven or left out to get it."""
    report = validate(bundle)
    forgiven = [
        f"{finding.file}{f':{finding.line}' if finding.line else ''}: {finding.message}"
        for finding in report.findings
    ]
    left_out = [f"left out {each.path} ({each.reason})" for each in bundle.left_out]
    return report.require_readable(), [*forgiven, *left_out]


def is_path(ref: str) -> bool:
    """Spelling alone decides, so a folder that happens to exist cannot stand in for a name."""
    return "://" not in ref and (
        ref.startswith((".", "/", "~"))
        or ref.lower().endswith(("/", ".zip", "skill.md"))
        or ref.count("/") > 1
    )
