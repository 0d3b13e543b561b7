"""Maps a Python import to the distribution that provides it."""

import sqlite3
from collections.abc import Collection
from contextlib import closing
from functools import cache
from typing import NamedTuple

import stdlibs
from packaging.utils import canonicalize_name
from pyimport2pkg.database import DEFAULT_DB_PATH
from pyimport2pkg.mappings import get_hardcoded_mapping, resolve_namespace_package

from skillkit.environment.needs.vocabulary import PROJECT_MODULES, is_placeholder

# Monthly downloads from which a distribution is believed although its name is not the module's.
_WELL_KNOWN = 3_000_000
# Packages to which many distributions add, and that none of them provides alone.
_NAMESPACES = ("azure", "backports", "google", "jaraco", "sphinxcontrib", "zope")
_DEEPEST = 6
_PROVIDERS = """
    SELECT package_name, download_count FROM mappings JOIN packages USING (package_name)
    WHERE module_name = ? ORDER BY download_count DESC
"""


class Distribution(NamedTuple):
    name: str
    guess: bool = False


def is_standard(module: str) -> bool:
    top = module.partition(".")[0]
    if top in stdlibs.module_names or top.startswith("_") or top == "pip":
        return True
    # Scripts still fall back on Python 2's modules, but a few of those names have new owners.
    return (
        top in stdlibs.stdlib_module_names(stdlibs.ALL)
        and _providers(top).get(top, 0) < _WELL_KNOWN / 3
    )


def find_distribution(module: str, named: Collection[str]) -> Distribution | None:
    """Choose the distribution for a dotted name, preferring those that the skill has `named`."""
    parts = module.removesuffix(".*").split(".")[:_DEEPEST]
    top, providers = parts[0], _providers(parts[0])
    # Within a namespace, `azure.ai.projects` is in azure-ai-projects.
    for depth in range(len(parts), 1, -1):
        name = canonicalize_name("-".join(parts[:depth]))
        if name in providers or (name in named and (top in _NAMESPACES or not providers)):
            return Distribution(name)
    if top in _NAMESPACES:
        if listed := resolve_namespace_package(top, parts[1:]):
            return Distribution(canonicalize_name(listed[0]))
        return (
            Distribution(canonicalize_name("-".join(parts[:3])), guess=True) if parts[1:] else None
        )
    return _top_level(top, parts[1:], named)


def _top_level(top: str, rest: list[str], named: Collection[str]) -> Distribution | None:
    plain, providers = canonicalize_name(top), _providers(top)
    listed = resolve_namespace_package(top, rest) or get_hardcoded_mapping(top) or []
    # A sandbox has no display, nor the libraries that one needs.
    curated = sorted(map(canonicalize_name, listed), key=lambda name: "headless" not in name)
    alike = [name for name in providers if plain.replace("-", "") in name.replace("-", "")]
    spellings = [plain, f"python-{plain}", f"py{plain}", f"{plain}-python", f"{plain}-py"]
    for name in (*curated, *alike, *spellings):
        if name in named:
            return Distribution(name)
    if top in PROJECT_MODULES or is_placeholder(top):
        return None
    if curated:
        return Distribution(curated[0])
    if alike:
        # A project's own name beats its `-core` or `-slim` part, which has more downloads.
        is_whole = plain in alike and alike[0].startswith(f"{plain}-")
        return Distribution(plain if is_whole else alike[0])
    for name, downloads in providers.items():
        if name in named or downloads >= _WELL_KNOWN:
            return Distribution(name)
    if len(extended := [name for name in named if f"-{plain}-" in f"-{name}-"]) == 1:
        return Distribution(extended[0])
    return Distribution(next(iter(providers), plain), guess=True)


@cache
def _providers(top: str) -> dict[str, int]:
    """Return the distributions with this top-level module and their downloads, most first."""
    # The library's own connection would write a journal among the installed files.
    with closing(sqlite3.connect(f"{DEFAULT_DB_PATH.as_uri()}?immutable=1", uri=True)) as database:
        rows = database.execute(_PROVIDERS, [top]).fetchall()
    return {canonicalize_name(name): downloads for name, downloads in rows}
