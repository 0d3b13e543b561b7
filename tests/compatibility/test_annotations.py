"""Every class of skillkit's that a public signature names is itself public."""

import ast
import inspect
import sys
import typing
from pkgutil import resolve_name

from tests.compatibility.surface import python


def is_ours(value):
    return (getattr(value, "__module__", None) or "").startswith("skillkit")


def namespace(value):
    """Return the globals of the module of `value`, with what it imports only for type checkers."""
    module = sys.modules[value.__module__]
    names = dict(vars(module))
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            exec(ast.unparse(node.body), names)
    return names


def annotations(value):
    """Return the types in a function's or property's signature, or else `value` as a type."""
    value = inspect.unwrap(getattr(value, "fget", value))
    if not inspect.isroutine(value):
        return [value]
    return list(typing.get_type_hints(value, namespace(value)).values()) if is_ours(value) else []


def field_type(cls, name):
    if hasattr(vars(cls).get(name), "__set__") and name in inspect.get_annotations(cls):
        return annotations(vars(cls)[name].__set__)  # A descriptor says what the field takes.
    return typing.get_type_hints(cls, localns=namespace(cls)).get(name)


def types_of(path, terms):
    value = resolve_name(path)
    if not inspect.isclass(value):
        return annotations(value)
    members = [term[1:] for term in terms if term.startswith(".")]
    methods = (getattr(value, name, None) for name in members)
    found = [annotations(it) for it in methods if inspect.isroutine(it) or hasattr(it, "fget")]
    fields = [field_type(value, name) for name in members]
    is_constructed = any(term.endswith("=") for term in terms)
    if is_constructed and not hasattr(value, "__dataclass_fields__"):
        found.append(annotations(value.__init__))
    return [*found, *fields]


def classes_in(annotation):
    if isinstance(annotation, list | tuple):
        return {found for each in annotation for found in classes_in(each)}
    if origin := typing.get_origin(annotation):
        return classes_in([origin, *typing.get_args(annotation)])
    return {annotation} if inspect.isclass(annotation) and is_ours(annotation) else set()


def test_public_signatures_name_only_public_classes():
    surface = python.current()
    public = classes_in([value for value in map(resolve_name, surface) if inspect.isclass(value)])
    used = classes_in([types_of(path, terms) for path, terms in surface.items()])
    assert len(used) > 50
    assert used - public == set()
