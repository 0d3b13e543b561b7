"""Following a collection, or a whole namespace."""

import json
from pathlib import Path

import pytest

from tests.install.commands.helpers import edit, run, versions, write


def test_a_namespace_is_followed_by_update_and_held_by_the_lock(publish, clone):
    publish("report", "1.0.0")
    run("add", "default/*")
    assert 'collections = ["default/*"]' in Path("skills.toml").read_text()
    for name in ("chart", "old", "bad"):
        publish(name, "1.0.0")
    run("deprecate", "old")
    run("quarantine", "bad@1.0.0", "--reason", "leaks")
    clone()
    assert versions() == {"report": "1.0.0"}
    assert [each["name"] for each in json.loads(run("outdated", "--json").stdout)["joining"]] == [
        "chart"
    ]
    assert "left out bad (quarantined), old (deprecated)" in run("update").stderr
    assert versions().keys() == {"report", "chart"}
    run("remove", "default/*")
    assert versions() == {}
    assert "format = 1" in Path("skills.lock").read_text()


def test_a_collection_brings_and_takes_members_at_its_ranges(publish):
    for name, label in (("report", "1.0.0"), ("report", "2.0.0"), ("chart", "1.0.0")):
        publish(name, label)
    publish("table", "1.0.0", network="a.example.com")
    run("collection", "create", "default/starter", "report@^1", "chart")
    run("add", "starter")
    assert versions() == {"report": "1.0.0", "chart": "1.0.0"}
    run("collection", "add", "default/starter", "table")
    run("collection", "remove", "default/starter", "chart")
    assert "no longer in its collection" in run("outdated").stdout
    assert "table (network: a.example.com)" in run("update", code=1).stderr
    run("update", "starter", "--yes")
    assert versions().keys() == {"report", "table"}


def test_a_removed_member_stays_out_and_an_own_entry_counts_first(publish, project):
    for name in ("report", "chart", "table"):
        publish(name, "1.0.0")
    run("add", write(project / "src", "table", "0.1.0"))
    assert "table (the project has it from ./src/table)" in run("add", "default/*").stderr
    run("remove", "chart")
    run("add", "report@1.0.0")
    publish("report", "2.0.0")
    run("update")
    assert versions() == {"report": "1.0.0", "table": "0.1.0"}
    run("add", "chart")
    assert "exclude" not in Path("skills.toml").read_text()


def test_an_edited_member_outlasts_its_collection(publish):
    for name in ("report", "chart"):
        publish(name, "1.0.0")
    run("add", "default/*")
    edit(".claude/skills/report/SKILL.md", "Step", "My step")
    run("remove", "default/*", code=1)
    assert 'report = "report"' in Path("skills.toml").read_text()
    run("install", "--frozen", "--force")
    assert versions().keys() == {"report"}


def test_a_collection_written_by_hand_must_be_locked(publish, registry):
    publish("report", "1.0.0")
    Path("skills.toml").write_text(f'registry = "{registry.url}"\n')
    run("install")
    edit("skills.toml", "registry =", 'collections = ["default/*"]\nregistry =')
    assert "default/* is not locked" in run("install", "--frozen", code=1).stderr
    run("install")
    assert versions().keys() == {"report"}


@pytest.mark.parametrize("member", ["other/report", "./report"])
def test_a_lock_cannot_slip_in_a_stranger(publish, member):
    publish("report", "1.0.0")
    run("add", "default/*")
    edit("skills.lock", '  "report",', f'  "{member}",')
    assert "is damaged" in run("install", "--frozen", code=1).stderr


def test_an_empty_namespace_is_refused(registry):
    assert "no skill in the namespace acme" in run("add", "acme/*", code=1).stderr
