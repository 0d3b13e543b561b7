import subprocess
import sys
import typing
import zipfile
from pathlib import Path
from unittest import mock

import pytest

import skillkit
from skillkit import load
from skillkit.errors import BadReferenceError, BundleError, NetworkError, NotFoundError
from tests.client.helpers import dead_address, publish, zipped
from tests.support.skills import DESCRIPTION, make_skill, tree


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def modules_after(code):
    script = f"import sys, skillkit; {code}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_lazy_names_behave_as_plain_ones(tmp_path):
    with mock.patch("skillkit.loader.load"):
        skillkit.load("anything")
    assert not isinstance(skillkit.load, mock.Mock)
    assert not any(hasattr(skillkit, name) for name in ("__main__", "a.b", "absent"))
    assert typing.get_type_hints(skillkit.LoadedSkill)["name"] is str

    package = Path(skillkit.__file__).parent
    with zipfile.ZipFile(zipped := tmp_path / "app.zip", "w") as archive:
        for name in ("__init__.py", "__init__.pyi", "lazy.py", "about.py"):
            archive.write(package / name, f"skillkit/{name}")
    script = "import skillkit; assert skillkit.__version__ and 'app.zip' in skillkit.__file__"
    subprocess.run([sys.executable, "-Sc", script], cwd="/", env={"PYTHONPATH": zipped}, check=True)


def test_the_public_names_cost_nothing_until_used():
    assert skillkit.__all__ == ["LoadedSkill", "SkillkitError", "Skills", "__version__", "load"]
    assert all(hasattr(skillkit, name) for name in skillkit.__all__)
    imported = {name for name in modules_after("pass") if name.startswith("skillkit")}
    assert imported == {"skillkit", "skillkit.lazy"}


def test_loads_names_and_paths_in_the_order_asked(tmp_path, registry):
    version = publish(make_skill(tmp_path / "published", version="1.2"), namespace="team")
    make_skill(tmp_path, "local")

    skills = remote, local = load("team/greeter@^1", "./local")

    assert (remote.name, remote.description) == ("greeter", DESCRIPTION)
    assert (remote.id, remote.version, remote.label) == (version.skill_id, "1", "1.2.0")
    assert (remote.digest, remote.metadata) == (version.digest, {"version": "1.2"})
    assert (local.name, local.ref, local.id, local.version) == ("local", "./local", None, None)
    assert "greeter" not in skills[1:].catalog()
    assert not skills.warnings


@pytest.mark.parametrize(
    "ref",
    [
        "./greeter",
        " ./greeter\r",
        "greeter/",
        "greeter/SKILL.md",
        "greeter.zip",
        "~/greeter",
        "greeter/../greeter",
        Path("greeter"),
    ],
)
def test_spellings_of_a_path(tmp_path, monkeypatch, ref):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = make_skill(tmp_path)
    Path("greeter.zip").write_bytes(zipped(folder))

    assert tree(load(ref, offline=True)[0].folder) == tree(folder)


def test_a_folder_never_stands_in_for_a_name(tmp_path, registry):
    make_skill(tmp_path, body="Local.")
    with pytest.raises(NotFoundError, match=r"write \./greeter"):
        load("greeter")

    version = publish(make_skill(tmp_path / "published"))
    skills = load("greeter")

    assert skills[0].digest == version.digest
    assert "write ./greeter" in skills.warnings[0]


def test_one_name_means_one_skill(tmp_path):
    first, same = make_skill(tmp_path / "a"), make_skill(tmp_path / "b")
    other = make_skill(tmp_path / "c", body="Wave.")

    assert len(load(first, first, same)) == 1
    with pytest.raises(BadReferenceError, match="both are named greeter"):
        load(first, other)


def test_says_what_it_forgave_and_left_out(tmp_path):
    make_skill(tmp_path, description="Use when: asked", files={".env": "KEY=1"})

    skills = load("./greeter")

    assert skills[0].description == "Use when: asked"
    assert list(tree(skills[0].folder)) == ["SKILL.md"]
    forgiven, left_out = skills.warnings
    assert forgiven.startswith('./greeter: SKILL.md:3: the description contains ": "')
    assert left_out.startswith("./greeter: left out .env")


def test_an_unreadable_skill_is_named_and_not_cached(tmp_path, skillkit_home):
    make_skill(tmp_path, description="")

    with pytest.raises(BundleError, match=r"(?s)^greeter: .*no description"):
        load("./greeter")

    assert tree(skillkit_home) == {}


def test_a_pin_needs_neither_the_registry_nor_an_http_library(tmp_path, registry):
    version = publish(make_skill(tmp_path, version="1.2.0"))
    load("default/greeter")
    pins = ["greeter@1", "greeter@1.2", f"{version.skill_id}@1"]

    assert "httpx" not in modules_after(f"skillkit.load(*{pins})")
    with dead_address() as other_registry, pytest.raises(NetworkError):
        load(*pins, registry=other_registry)


def test_offline_uses_the_last_resolution_and_says_so(tmp_path, registry):
    publish(make_skill(tmp_path / "one"))
    with pytest.raises(NotFoundError, match="no intact copy of greeter"):
        load("greeter", offline=True)
    load("greeter")
    publish(make_skill(tmp_path / "two", body="Wave."))

    skills = load("greeter", offline=True)

    assert skills[0].version == "1"
    assert "offline, so using version 1" in skills.warnings[0]
    assert load("greeter")[0].version == "2"
    assert load("greeter", offline=True)[0].version == "2"


def test_offline_refuses_a_damaged_copy(tmp_path, registry):
    publish(make_skill(tmp_path / "published"))
    (load("greeter@1")[0].folder / "SKILL.md").write_text("changed")

    with pytest.raises(NotFoundError, match="no intact copy"):
        load("greeter@1", offline=True)


def test_a_skill_is_found_by_its_name(tmp_path):
    skills = load(make_skill(tmp_path, "report"))
    assert "report" in skills
    assert skills["report"] is skills[0]
    assert skills[0] in skills
    assert "other" not in skills
    with pytest.raises(KeyError, match="other"):
        skills["other"]


@pytest.mark.parametrize("collect", [list, tuple, set, iter])
def test_references_in_one_argument_get_the_right_spelling(collect):
    with pytest.raises(TypeError, match=r"write load\(\*refs\)"):
        load(collect(["./report"]))


def test_an_outage_points_to_the_cache():
    with dead_address() as url, pytest.raises(NetworkError, match="pass --offline"):
        load("greeter", registry=url)
