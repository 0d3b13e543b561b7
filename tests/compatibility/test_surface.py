"""A program written against a release keeps working."""

import re
from dataclasses import dataclass, field

import click
import pytest
from pydantic import BaseModel, Field

from tests.compatibility.surface import commands, defaults, outputs, python, routes, settings, terms
from tests.support.command import CHECKOUT
from tests.support.gateway import running_gateway

IMPORT = re.compile(r"^\s*from (skillkit[\w.]*) import ([\w, ]+|\([^)]*\))", re.MULTILINE)


def check(name, current):
    assert terms.breaks(terms.read(name, with_this_version=False), current) == []
    assert current == terms.read(name), "Record additions: python -m tests.compatibility.surface"


def test_released_python_names_remain():
    check("python", python.current())


def test_released_adapters_remain():
    check("adapters", python.adapters())


def test_released_commands_and_flags_remain():
    check("commands", commands.current())


def test_released_defaults_remain():
    check("defaults", defaults.current())


def test_released_settings_remain():
    check("settings", settings.current())


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_released_json_fields_remain(tmp_path):
    check("outputs", outputs.current(tmp_path))


def test_every_command_with_json_output_has_its_fields_listed():
    with_json = {name for name, flags in commands.current().items() if "--json" in flags}
    assert "skillkit run" in with_json
    assert with_json - terms.read("outputs").keys() == set(), "Add a step to surface/outputs.py."


def test_released_registry_routes_remain(registry_server):
    check("registry", routes.of_registry(registry_server.url, registry_server.token))


def test_released_gateway_routes_remain(tmp_path):
    with running_gateway(tmp_path) as gateway:

        def is_served(route):
            method, path = route.replace("{}", "missing").split()
            reply = gateway.http.request(method, gateway.url.removesuffix("/v1") + path)
            return reply.is_success or "unknown_route" not in reply.text

        assert not is_served("GET /v1/nothing")
        assert not is_served("PUT /v1/responses")
        assert [route for route in terms.read("gateway") if not is_served(route)] == []


def test_the_docs_import_only_public_names():
    public = python.current().keys() | python.adapters().keys()
    modules = {name.rpartition(".")[0] for name in public}
    imported = {
        f"{module}.{name}"
        for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/**/*.md")]
        for module, names in IMPORT.findall(page.read_text(encoding="utf-8"))
        for name in re.findall(r"\w+", names)
    }
    assert "skillkit.agent.open_agent" in imported
    assert imported - public - modules == set()


def released_function(ref, offline=False): ...


async def made_async(ref, offline=False): ...


@pytest.mark.parametrize(
    ("later", "broken"),
    [
        (lambda ref, offline=False, token=None: None, []),
        (lambda ref=None, offline=False: None, []),
        (lambda ref: None, ["f lost 2:offline", "f lost offline="]),
        (lambda ref, *, offline=False: None, ["f lost 2:offline"]),
        (lambda ref, offline: None, ["f now requires offline"]),
        (lambda ref, offline=False, *, token: None, ["f now requires token"]),
        (made_async, ["f now requires await"]),
    ],
)
def test_only_additions_to_a_function_pass(later, broken):
    released = python.describe("f", released_function)
    assert terms.breaks(released, python.describe("f", later)) == broken


def test_a_lost_field_attribute_or_method_is_noticed():
    @dataclass
    class Released:
        name: str

        def close(self):
            self.closed = True

    class Later:
        pass

    released, later = (python.describe("C", each, usable=False) for each in (Released, Later))
    assert terms.breaks(released, later) == [
        "C lost .close",
        "C lost .closed",
        "C lost .name",
        "C.close is gone",
    ]


def test_a_lost_choice_or_a_new_required_flag_is_noticed():
    def command(*options):
        return {"c": commands.describe(click.Command("c", params=list(options)))}

    released = command(click.Option(["--as"], type=click.Choice(["json", "text"])))
    later = command(
        click.Option(["--as"], type=click.Choice(["text"])), click.Option(["--to"], required=True)
    )
    assert terms.breaks(released, later) == ["c lost --as=json", "c now requires --to"]


def test_a_required_field_breaks_nothing_inside_a_new_optional_object():
    released = {"r": {"body.old"}}
    later = {"r": {"body.old", "!body.old.a", "body.new", "!body.new.a", "!body.b"}}
    assert terms.breaks(released, later) == ["r now requires body.b", "r now requires body.old.a"]


def test_a_changed_default_of_a_parameter_or_field_is_noticed():
    @dataclass
    class Options:
        targets: list = field(default_factory=lambda: ["agents"])

    class Table(BaseModel):
        targets: list = Field(default_factory=lambda: ["claude"])

    released = {"f": defaults.of_callable(lambda targets=("agents",): None)}
    assert terms.breaks(released, {"f": defaults.of_callable(Options)}) == []
    assert terms.breaks(released, {"f": defaults.of_callable(Table)}) == [
        'f lost targets=["agents"]'
    ]


@pytest.mark.parametrize(
    ("later", "broken"),
    [
        ({"default": 4, "help": "Reworded."}, []),
        ({"help": "How many.  [default: 4]"}, []),
        ({"default": 5}, ["c lost --jobs=4"]),
        ({}, ["c lost --jobs=4"]),
    ],
)
def test_a_changed_default_of_a_flag_is_noticed(later, broken):
    def command(**option):
        params = [click.Option(["--jobs"], **option)]
        return {"c": defaults.of_command(click.Command("c", params=params))}

    assert terms.breaks(command(default=4), command(**later)) == broken


def test_a_json_field_that_one_kind_loses_or_retypes_is_noticed():
    def listed(*skills):
        return {"c": set(outputs.fields({"skills": list(skills)}))}

    git, path = ({"kind": kind, "version": "1"} for kind in ("git", "path"))
    assert terms.breaks(listed(git, path), listed(git | {"label": None}, path)) == []
    assert terms.breaks(listed(git, path), listed(git | {"version": 1}, {"kind": "path"})) == [
        "c lost skills[git].version:str",
        "c lost skills[path].version:str",
    ]
