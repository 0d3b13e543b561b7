"""Lets a package offer names whose modules are imported only when one of them is used."""

import re
import sys
from collections.abc import Callable
from importlib import import_module

_EXPORT = re.compile(r"^from (\S+) import (\w+) as ", re.MULTILINE)


def import_on_use(
    package: str,
) -> tuple[Callable[[str], object], Callable[[], list[str]], list[str]]:
    """Return a package's `__getattr__`, `__dir__` and `__all__`.

    Its `__init__.pyi` lists the names as `from module import name as name`, for type checkers too.
    """
    module = sys.modules[package]
    with open(f"{module.__file__}i", encoding="utf-8") as stub:  # noqa: PTH123 - pathlib is slow.
        homes = {name: home for home, name in _EXPORT.findall(stub.read())}

    def get(name: str) -> object:
        if homes.get(name, package) != package:
            setattr(module, name, getattr(import_module(homes[name]), name))
            return getattr(module, name)
        try:
            return import_module(f"{package}.{name}")
        except ModuleNotFoundError as error:
            if error.name != f"{package}.{name}":
                raise
            raise AttributeError(f"module {package!r} has no attribute {name!r}") from None

    return get, lambda: sorted({*vars(module), *homes}), sorted(homes)
