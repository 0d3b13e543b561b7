"""A project's skills: what it asks for, what is locked, and putting them where agents look."""

from skillkit.install.project import (
    Project,
    find_project,
    new_project,
    require_project,
    user_project,
)

__all__ = ["Project", "find_project", "new_project", "require_project", "user_project"]
