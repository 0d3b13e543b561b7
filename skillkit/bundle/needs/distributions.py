"""Map a Python import to the distribution that provides it.

The data is pyimport2pkg's, because it ranks providers by downloads, which keeps look-alike packages
out. pigar has no ranking, and pipreqs cannot tell a known name from a guess.
"""

import sqlite3
from collections.abc import Collection
from contextlib import closing
from functools import cache
from typing import NamedTuple

import stdlibs
from packaging.utils import canonicalize_name
from pyimport2pkg.database import DEFAULT_DB_PATH
from pyimport2pkg.mappings import get_hardcoded_mapping, resolve_namespace_package

from skillkit.bundle.needs.vocabulary import PROJECT_MODULES, is_placeholder

# Monthly downloads from which a distribution is believed although its name is not the module's.
_WELL_KNOWN = 2_000_000
# Packages to which many distributions add, and that none of them provides alone.
_NAMESPACES = ("azure", "backports", "google", "jaraco", "sphinxcontrib", "zope")
# Where the source lacks the distribution that people mean, or ranks an abandoned one first.
_CORRECTIONS = {"fpdf": "fpdf2", "odf": "odfpy", "whisper": "openai-whisper"}
_MAX_DEPTH = 6
_PROVIDERS = """
    SELECT package_name, download_count FROM mappings JOIN packages USING (package_name)
    WHERE module_name = ? ORDER BY download_count DESC
"""


class Distribution(NamedTuple):
    name: str
    guess: bool = False


def is_standard(module: str) -> bool:
    """Return whether a module comes with any release of Python."""
    top = module.partition(".")[0]
    if top in stdlibs.module_names or top.startswith("_") or top == "pip":
        return True
    # Scripts still fall back on Python 2's modules, but a few of those names have new owners.
    return (
        top in stdlibs.stdlib_module_names(stdlibs.ALL)
        and _providers(top).get(top, 0) < _WELL_KNOWN
    )


def find_distribution(module: str, named: Collection[str]) -> Distribution | None:
    """Choose the distribution for a dotted name, preferring those that the skill has `named`."""
    parts = module.removesuffix(".*").split(".")[:_MAX_DEPTH]
    top, providers = parts[0], _providers(parts[0])
    # Within a namespace, `azure.ai.projects` is in azure-ai-projects.
    for depth in range(len(parts), 1, -1):
        name = canonicalize_name("-".join(parts[:depth]))
        if name in providers or (name in named and (top in _NAMESPACES or not providers)):
            return Distribution(name)
    # Where it cannot tell, the library gives all of a namespace's distributions.
    listed = resolve_namespace_package(top, parts[1:])
    if top not in _NAMESPACES:
        curated = listed if len(listed) == 1 else get_hardcoded_mapping(top) or []
        return _top_level(top, [_CORRECTIONS[top]] if top in _CORRECTIONS else curated, named)
    if len(listed) == 1:
        return Distribution(canonicalize_name(listed[0]))
    return Distribution(canonicalize_name("-".join(parts[:3])), guess=True) if parts[1:] else None


def _top_level(top: str, listed: list[str], named: Collection[str]) -> Distribution | None:
    plain, providers = canonicalize_name(top), _providers(top)
    # A sandbox has no display, nor the libraries that one needs.
    curated = sorted(map(canonicalize_name, listed), key=lambda name: "headless" not in name)
    alike = [name for name in providers if plain.replace("-", "") in name.replace("-", "")]
    # A project's part has more downloads than the whole, but may lack what is imported.
    alike.sort(key=lambda name: name in (f"{plain}-core", f"{plain}-slim"))
    spellings = [plain, f"python-{plain}", f"py{plain}", f"{plain}-python", f"{plain}-py"]
    for name in (*curated, *alike, *spellings):
        if name in named:
            return Distribution(name)
    if top in PROJECT_MODULES or is_placeholder(top):
        return None
    if known := curated or alike:
        return Distribution(known[0])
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
