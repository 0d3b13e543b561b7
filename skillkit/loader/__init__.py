"""From references to verified folders, and the catalog that tells a model about them."""

from skillkit.loader.catalog import catalog_budget
from skillkit.loader.discovery import discover
from skillkit.loader.loading import load, load_pinned, load_project
from skillkit.loader.skill import LoadedSkill
from skillkit.loader.skills import Skills
from skillkit.loader.workspace import load_workspace

__all__ = [
    "LoadedSkill",
    "Skills",
    "catalog_budget",
    "discover",
    "load",
    "load_pinned",
    "load_project",
    "load_workspace",
]
