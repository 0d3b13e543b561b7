"""`skillkit version` on a folder of skills."""

import shutil

import pytest

from skillkit.bundle.version import next_prerelease
from tests.support.skills import make_skill


def rows(report, *keys):
    return {each["name"]: tuple(each[key] for key in keys) for each in report["skills"]}


@pytest.mark.slow
def test_bumps_what_differs_from_the_registry_once(run, tmp_path, registry):
    folder = tmp_path / "skills"
    (tmp_path / "skillkit.toml").write_text('namespace = "team"')
    for name in ("same", "edited", "grown", "reverted", "preview"):
        make_skill(folder, name, version="1.0.0")
    run("publish", folder)
    make_skill(folder, "reverted", version="1.1.0")
    make_skill(folder, "preview", version="2.0.0-rc.1")
    run("publish", folder)
    make_skill(folder, "reverted", version="1.0.0")
    make_skill(folder, "preview", version="2.0.0-rc.1", body="Wave.")
    make_skill(folder, "edited", version="1.0.0", body="Wave.")
    make_skill(folder, "grown", version="1.0.0", files={"more.md": ""})
    make_skill(folder, "fresh")

    assert rows(run.json("version", folder), "status", "suggested_version") == {
        "edited": ("changed", "1.0.1"),
        "fresh": ("new", None),
        "grown": ("changed", "1.1.0"),
        "preview": ("changed", "2.0.0-rc.2"),
        "reverted": ("reverted", None),
        "same": ("unchanged", None),
    }
    assert run("version", "auto").stdout.splitlines() == [
        "skills/edited: 1.0.0 -> 1.0.1",
        "skills/grown: 1.0.0 -> 1.1.0",
        "skills/preview: 2.0.0-rc.1 -> 2.0.0-rc.2",
    ]
    assert run("version", "auto").stdout == ""
    assert run("version", "minor").stdout == "skills/edited: 1.0.1 -> 1.1.0\n"
    assert run("version", "minor").stdout == ""
    assert "4 published, 1 restored, 1 unchanged" in run("publish", ".").stderr
    assert "team/same@1.0.0" in run("version", "skills/same").stderr


def test_without_a_registry_it_compares_with_git(run, repository):
    same = make_skill(repository.folder, "same", version="1.0.0") / "SKILL.md"
    repository.commit(version="1.0.0")
    same.write_bytes(same.read_bytes().replace(b"\n", b"\r\n"))  # As git checks it out on Windows.
    (repository.skill / "run.sh").unlink()
    copy = shutil.copytree(repository.skill, repository.folder / ".agents/skills/greeter")
    make_skill(repository.folder, "broken", files={"SKILL.md": ""})

    report = run.json("version", "repository", "auto", code=1)

    assert report["base"] == "v1"
    assert rows(report, "status", "version") == {
        None: ("invalid", None),
        "same": ("unchanged", "1.0.0"),
        "greeter": ("changed", "2.0.0"),
    }
    assert "2.0.0" in (copy / "SKILL.md").read_text()
    assert run("version", repository.skill, "auto", "--since", "HEAD").stdout == ""
    assert "no branch, tag or commit v9" in run("version", copy, "--since", "v9", code=1).stderr


@pytest.mark.parametrize(
    ("label", "following"),
    [("1.0.0-rc.9", "1.0.0-rc.10"), ("1.0.0-beta+7", "1.0.0-beta.1"), ("1.0.0-3", "1.0.0-3.1")],
)
def test_the_next_prerelease(label, following):
    assert next_prerelease(label) == following
