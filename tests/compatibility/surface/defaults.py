"""The defaults of public Python parameters and fields, and of the commands' options."""

import dataclasses
import inspect
import json
import re
from collections.abc import Mapping
from pkgutil import resolve_name

import click
from pydantic import BaseModel

from tests.compatibility.surface import commands, python
from tests.compatibility.surface.terms import Surface

SHOWN_DEFAULT = re.compile(r"\bdefault: ([^\s;\]]+)[;\]]")


def current() -> Surface:
    surface = {path: of_command(command) for path, command in commands.walk()}
    for path, terms in python.current().items():
        if any(term.endswith("=") for term in terms):  # Otherwise no caller passes it anything.
            surface[path] = of_callable(resolve_name(path))
    return {subject: terms for subject, terms in surface.items() if terms}


def term(name: str, value: object) -> str:
    """Return `name=value`, with the value as JSON that holds no space."""
    text = json.dumps(value, default=_plain, separators=(",", ":"), sort_keys=True)
    return f"{name}={text}".replace(" ", r"\u0020")


def of_callable(function) -> set[str]:
    parameters = inspect.signature(function).parameters.values()
    values = {each.name: each.default for each in parameters if each.default is not each.empty}
    # A signature has only a placeholder for a default that a factory makes.
    fields = {}
    if dataclasses.is_dataclass(function):
        fields = {field.name: field for field in dataclasses.fields(function)}
    elif inspect.isclass(function) and issubclass(function, BaseModel):
        fields = function.model_fields
    for name in values.keys() & fields.keys():
        if callable(factory := fields[name].default_factory):
            values[name] = factory()
    return {term(name, value) for name, value in values.items()}


def of_command(command: click.Command) -> set[str]:
    """Return the defaults that click applies, or else those that `--help` gives as one word."""
    context = click.Context(command)
    terms = set()
    for name, parameter in commands.parameters(command).items():
        value = parameter.to_info_dict()["default"]
        if value is None and not parameter.multiple:
            _, text = parameter.get_help_record(context) or ("", "")
            value = (shown := SHOWN_DEFAULT.search(text)) and shown[1]
        if value is not None and value is not False:
            terms.add(f"{name}={value}")
    return terms


def _plain(value: object) -> object:
    """Return what JSON can hold of `value`, without any name that may be internal."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if callable(value):
        return "<function>"
    if dataclasses.is_dataclass(value) and value == type(value)():
        return "<defaults>"  # Its class has its own line, to which fields may be added.
    return str(value)
