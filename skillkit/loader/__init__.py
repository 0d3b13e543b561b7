"""From references to verified folders, and the catalog that tells a model about them."""

from skillkit.loader.loading import load
from skillkit.loader.skill import LoadedSkill
from skillkit.loader.skills import Skills

__all__ = ["LoadedSkill", "Skills", "load"]
