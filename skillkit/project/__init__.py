"""A project's skills: what its manifest asks for, and what its lock pins."""

from skillkit.project.project import (
    Project,
    find_project,
    new_project,
    require_project,
    user_project,
)

__all__ = ["Project", "find_project", "new_project", "require_project", "user_project"]
