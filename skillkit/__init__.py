"""Validate, publish, load and run Agent Skills."""

from importlib import import_module

from skillkit.about import __version__

__all__ = ["LoadedSkill", "SkillkitError", "Skills", "__version__", "load"]

# Each name is imported on first use, because every command starts by importing this package.
# Type checkers read __init__.pyi instead.
_MODULES = {
    "LoadedSkill": "skillkit.loader",
    "SkillkitError": "skillkit.errors",
    "Skills": "skillkit.loader",
    "load": "skillkit.loader",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
