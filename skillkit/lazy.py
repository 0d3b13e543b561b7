"""Lets a package offer names whose modules are imported only when one of them is used."""

import importlib.util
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
    stub = module.__loader__.get_data(f"{module.__file__}i").decode()  # type: ignore[union-attr]
    homes = {name: home for home, name in _EXPORT.findall(stub)}

    def get(name: str) -> object:
        if homes.get(name, package) != package:
            return getattr(import_module(homes[name]), name)
        if re.fullmatch(r"[a-z]\w*", name) and importlib.util.find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get, lambda: sorted({*vars(module), *homes}), sorted(homes)
