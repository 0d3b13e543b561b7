"""Skills in git repositories."""

from skillkit.client.git.source import GitSource
from skillkit.client.git_ref import GitRef, is_git

__all__ = ["GitRef", "GitSource", "is_git"]
