"""The names that docs/python-api.md lists, with their parameters and members."""

import ast
import inspect
import re
import textwrap
from importlib import import_module
from importlib.util import find_spec
from inspect import Parameter
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel

from skillkit.integrations.adapter import Adapter
from tests.compatibility.surface.terms import Surface
from tests.support.command import CHECKOUT

PAGE = CHECKOUT / "docs/python-api.md"
OPERATORS = {
    f"__{name}__" for name in ("enter", "aenter", "iter", "len", "getitem", "contains", "or", "add")
}


def current() -> Surface:
    only = {name: set(members) for (name,), members in _table("Members")}
    surface: Surface = {}
    for (module,), to_use, to_receive, _ in _table("Names"):
        for name in to_use + to_receive:
            value = getattr(import_module(module), name)
            surface |= describe(f"{module}.{name}", value, name in to_use, only.get(name))
    return surface


def adapters() -> Surface:
    """The classes that need a framework, which only tests/integrations installs.

    What they inherit is read from `Adapter`, and their further methods from their source.
    """
    surface: Surface = {}
    for (module,), _, (name,), methods in _table("Adapters"):
        surface |= describe(path := f"{module}.{name}", Adapter)
        source = ast.parse(Path(find_spec(module).origin).read_text(encoding="utf-8"))
        [body] = [node.body for node in source.body if getattr(node, "name", "") == name]
        for method in methods:
            [node] = [node for node in body if getattr(node, "name", "") == method]
            exec(f"from __future__ import annotations\n{ast.unparse(node)}", scope := {})
            surface[path].add(f".{method}")
            surface |= describe(f"{path}.{method}", scope[method])
    return surface


def describe(path: str, value: object, usable: bool = True, only: set | None = None) -> Surface:
    """`usable` makes a class's constructor public, and `only` limits its members."""
    if not inspect.isclass(value):
        return {path: _parameters(value) if inspect.isfunction(value) else set()}
    if issubclass(value, BaseModel):
        value.model_rebuild()  # Until its first use, a model's signature is only `**data`.
    members = _members(value)
    if only is not None:
        assert only <= members, f"{path} has no {only - members}"
        members &= only | OPERATORS
    surface = {path: {f".{name}" for name in members}}
    if issubclass(value, Exception):
        surface[path] |= {f"is:{base.__name__}" for base in _own_classes(value)[1:]}
    elif usable and Protocol in value.__bases__:
        surface[path] |= {f"!.{name}" for name in members}
    elif usable:
        surface[path] |= _parameters(value)
        surface[path] |= {f"!.{name}" for name in getattr(value, "__abstractmethods__", ())}
    for name in members - OPERATORS:
        method = getattr(value, name, None)
        if inspect.isfunction(method) or inspect.ismethod(method):
            surface[f"{path}.{name}"] = _parameters(method)
    return surface


def _table(heading: str) -> list[list[list[str]]]:
    """The names in each cell of each row."""
    section = PAGE.read_text(encoding="utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = (line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `"))
    return [[re.findall(r"`([\w.]+)`", cell) for cell in row] for row in rows]


def _parameters(function) -> set[str]:
    """`name=` may be given by keyword, and `1:name` in first place."""
    terms = {"async"} if inspect.iscoroutinefunction(function) else set()
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, parameter in enumerate(parameters, start=1):
        if parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            terms.add("*" if parameter.kind is Parameter.VAR_POSITIONAL else "**")
            continue
        if parameter.kind is not Parameter.POSITIONAL_ONLY:
            terms.add(f"{parameter.name}=")
        if parameter.kind is not Parameter.KEYWORD_ONLY:
            terms.add(f"{place}:{parameter.name}")
        if parameter.default is Parameter.empty:
            terms.add(f"!{parameter.name}")
    return terms | {"!await"} if "async" in terms else terms


def _own_classes(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if base.__module__.startswith(("skillkit", "tests"))]


def _members(cls: type) -> set[str]:
    names = set()
    for base in _own_classes(cls):
        names |= {*vars(base), *inspect.get_annotations(base), *_assigned_to_self(base)}
    public = {name for name in names if not name.startswith("_")} - {"model_config"}
    return public | (names & OPERATORS)


def _assigned_to_self(cls: type) -> set[str]:
    nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(cls))))
    return {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and ast.unparse(node.value) == "self"
    }
