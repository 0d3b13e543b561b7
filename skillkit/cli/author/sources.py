"""Opens what `validate` and `scan` are given: folders, zips and git repositories."""

import os
from collections.abc import Sequence
from pathlib import Path

from skillkit.bundle.finder.local import LocalSkill, LocalSources


def skills_to_check(sources: LocalSources, texts: Sequence[str]) -> list[LocalSkill]:
    """Return the skills that the arguments lead to, or those under the current folder."""
    return sources.distinct_skills(_path_of(text, sources) for text in texts or ["."])


def _path_of(text: str, sources: LocalSources) -> Path:
    """Return a local path as it is. A repository is opened, and goes by `NAME@COMMIT`."""
    if ":" not in text or os.path.lexists(text):
        return Path(text)
    from skillkit.release.candidates import source_ref  # Checking a folder imports no source.
    from skillkit.sources import Fetcher

    if (ref := source_ref(text)).local_path():
        return Path(text)
    opened = sources.enter_context(Fetcher().open(ref))
    path = Path(f"{Path(opened.ref.location.address).name}@{opened.commit:.10}")
    sources.attach(path, opened.content)
    return path
