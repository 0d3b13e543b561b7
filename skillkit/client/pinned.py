"""One exact skill, and where to get it again."""

import re
from dataclasses import dataclass
from typing import Literal

DIGEST = re.compile("sha256:[0-9a-f]{64}")


@dataclass(frozen=True, kw_only=True)
class Pinned:
    name: str
    digest: str
    kind: Literal["registry", "git", "path"]
    source: str
    """The registry's URL, the repository's URL, or the path of a folder or zip."""
    within: str = ""
    """`namespace/name` in a registry; the skill's folder in a repository."""
    version: str = ""
    """The version's number in a registry; the commit in a repository."""
    label: str | None = None
