"""Lets a package offer names whose modules are imported only when one of them is used."""

from collections.abc import Callable
from importlib import import_module


def import_on_use(package: str, **modules: list[str]) -> Callable[[str], object]:
    """Return the `__getattr__` of a package, given the names that each of its modules defines."""
    homes = {name: module for module, names in modules.items() for name in names}

    def get(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return get
