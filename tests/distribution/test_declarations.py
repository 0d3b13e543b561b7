"""The project files declare what the source imports, and nothing else."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from itertools import chain

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.command import CHECKOUT

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
LIGHT = CHECKOUT / "skillkit/light"
USED_WITHOUT_AN_IMPORT_STATEMENT = {"defusedxml"}
NOT_INSTALLED = {"agents": ["openai-agents"], "pydantic_ai": ["pydantic-ai-slim"]}


def imported_modules(statements):
    """Yield the modules that the statements import, apart from those only for type checkers."""
    for node in statements:
        match node:
            case ast.Import(names):
                yield from (name.name for name in names)
            case ast.ImportFrom(module, level=0):
                yield module
            case ast.If(ast.Name("TYPE_CHECKING")):
                yield from imported_modules(node.orelse)
            case ast.stmt() | ast.ExceptHandler() | ast.match_case():
                yield from imported_modules(ast.iter_child_nodes(node))


def test_the_declared_packages_are_those_that_the_source_imports():
    sources = [*CHECKOUT.glob("skillkit/**/*.py"), *CHECKOUT.glob("registry/**/*.py")]
    modules = {
        module.partition(".")[0]
        for source in sources
        if source.parent != LIGHT
        for module in imported_modules(ast.parse(source.read_bytes()).body)
    } - {"skillkit", "skillkit_registry", *sys.stdlib_module_names}
    providers = {**packages_distributions(), **NOT_INSTALLED}
    imported = {canonicalize_name(providers.get(module, [module])[0]) for module in modules}
    for_users = (EXTRAS[name] for name in EXTRAS.keys() - {"dev", "live"})
    lines = chain(PROJECT["dependencies"], *for_users)
    assert imported == {Requirement(line).name for line in lines} - USED_WITHOUT_AN_IMPORT_STATEMENT


def test_every_requirement_has_a_lower_bound_and_a_tested_version_that_meets_it():
    pins = (CHECKOUT / "constraints.txt").read_text().splitlines()[1:]
    tested = dict(line.split("==") for line in pins)
    for lines in (PROJECT["dependencies"], *EXTRAS.values()):
        for requirement in map(Requirement, lines):
            assert any(each.operator == ">=" for each in requirement.specifier), requirement
            assert tested[requirement.name] in requirement.specifier


def test_the_light_install_has_the_same_name_and_command_and_no_package_of_its_own():
    light = tomllib.loads((LIGHT / "pyproject.toml").read_text())
    assert all(light["project"][key] == PROJECT[key] for key in ("name", "scripts"))
    chosen = light["tool"]["hatch"]["metadata"]["hooks"]["custom"]["dependencies"]
    assert set(chosen) < {Requirement(line).name for line in PROJECT["dependencies"]}
