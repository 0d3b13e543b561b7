"""Validate, publish, load and run Agent Skills."""

from skillkit.about import __version__
from skillkit.lazy import import_on_use

__all__ = ["LoadedSkill", "SkillkitError", "Skills", "__version__", "load"]

# Every command starts by importing this package. Type checkers read __init__.pyi instead.
__getattr__ = import_on_use(
    __name__, errors=["SkillkitError"], loader=["LoadedSkill", "Skills", "load"]
)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
