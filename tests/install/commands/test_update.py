"""Newer versions, consent, yanks and quarantines."""

import json
import os
import subprocess

import pytest

from tests.install.commands.helpers import git, run, versions, write
from tests.support.command import SKILLKIT
from tests.support.skills import DESCRIPTION, tree


def test_outdated_and_update_keep_to_the_range(publish, project):
    for name in ("report", "chart"):
        publish(name, "1.0.0")
    run("add", "report@^1", "chart")
    assert "up to date" in run("outdated", "--exit-code").stdout
    for name, version in (("report", "2.0.0"), ("report", "1.1.0"), ("chart", "1.5.0")):
        publish(name, version)
    before = tree(project)
    rows = run("outdated", "--exit-code", code=1).stdout.splitlines()
    assert rows[2].split() == ["report", "1.0.0", "1.1.0", "2.0.0"]
    assert "+Step 1.1.0" in run("update", "--dry-run").stdout
    assert tree(project) == before
    run("update", "report")
    assert versions() == {"chart": "1.0.0", "report": "1.1.0"}


@pytest.mark.parametrize(
    ("access", "shown"),
    [
        ({"network": "a.example.com b.example.com"}, "report (network: b.example.com)"),
        ({"secrets": "KEY@a.example.com"}, "report (secrets: KEY@a.example.com)"),
        ({"requires": "base"}, "base (network: c.example.com)"),
    ],
)
def test_more_access_needs_consent(publish, project, clone, access, shown):
    publish("base", "1.0.0", network="c.example.com")
    publish("report", "1.0.0", network="a.example.com")
    run("add", "report")
    publish("report", "1.1.0", **access)
    folder = clone()
    before = tree(folder)
    assert shown in run("update", code=1).stderr
    assert shown in run("add", "report@1.1.0", "--json", code=1).stderr
    assert tree(folder) == before
    run("update", "--yes")
    assert versions()["report"] == "1.1.0"


@pytest.mark.parametrize(
    ("header", "body", "shown"),
    [
        ("allowed-tools: Bash\n", "", "allowed-tools: Bash"),
        ("hooks:\n  Stop:\n    - hooks: [{type: command, command: ./x.sh}]\n", "", "./x.sh"),
        ("", "Today is !`date`.", "commands: date"),
        ("", "```sh\npip install pandas\n```", "packages: pandas"),
    ],
)
def test_new_hooks_tools_commands_and_packages_need_consent(project, header, body, shown):
    run("add", folder := write(project / "src", "report", "1.0.0"))
    text = (folder / "SKILL.md").read_text().replace("metadata:", f"{header}metadata:")
    (folder / "SKILL.md").write_text(f"{text}\n{body}\n")
    assert shown in run("update", code=1).stderr.partition("more access")[2]
    assert "1 updated" in run("update", "--yes").stdout


def test_only_skills_that_changed_move_to_a_new_commit(repository, project):
    run("add", repository.as_uri())
    before = (project / "skills.lock").read_text()
    git(repository, "commit", "--allow-empty", "-m", "Second")
    assert "no files changed" in run("update").stdout
    assert (project / "skills.lock").read_text() == before
    write(repository / "skills", "report", "2.0.0")
    git(repository, "commit", "-am", "Third")
    assert [each["name"] for each in json.loads(run("update", "--json").stdout)["changes"]] == [
        "report"
    ]


def test_add_and_outdated_name_a_deprecated_skills_successor(publish):
    for name in ("report", "chart"):
        publish(name, "1.0.0")
    run("deprecate", "report", "--successor", "chart")
    assert "in favour of default/chart" in run("add", "report").stderr
    assert "in favour of default/chart" in run("outdated").stdout


@pytest.mark.parametrize(("answer", "version"), [("y", "1.1.0"), ("", "1.0.0")])
def test_a_terminal_is_asked_for_consent(project, answer, version):
    run("add", write(project / "src", "report", "1.0.0"))
    write(project / "src", "report", "1.1.0", network="a.example.com")
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal) as tty:
        keys.write(f"{answer}\n".encode())
        subprocess.run([SKILLKIT, "update"], stdin=tty, stderr=tty, check=False, timeout=60)
    assert versions() == {"report": version}


def test_yanks_and_quarantines_are_reported_despite_the_cache(publish):
    publish("report", "1.0.0")
    run("add", "report@^1")
    publish("report", "1.1.0")
    run("yank", "report@1.0.0", "--reason", "wrong totals")
    assert "yanked: wrong totals" in run("install", "--frozen").stderr
    run("quarantine", "report@1.0.0", "--reason", "leaks")
    assert "quarantined: leaks" in run("install", "--frozen", code=1).stderr
    (row,) = json.loads(run("outdated", "--json").stdout)["skills"]
    assert (row["withdrawn"], row["allowed"]["label"]) == ("quarantined: leaks", "1.1.0")
    run("update")
    assert versions() == {"report": "1.1.0"}


def test_a_quarantined_skill_can_be_removed(publish):
    for name in ("report", "chart"):
        publish(name, "1.0.0")
    run("add", "report", "chart")
    run("quarantine", "report@1.0.0", "--reason", "leaks")
    run("install", code=1)
    run("remove", "report")
    assert versions() == {"chart": "1.0.0"}


def test_another_skill_can_be_removed_beside_a_quarantined_one(publish, project):
    for name in ("report", "table"):
        publish(name, "1.0.0")
    publish("chart", "1.0.0", requires="table")
    run("add", "report", "chart")
    run("quarantine", "report@1.0.0", "--reason", "leaks")
    refusal = run("install", code=1).stderr
    assert "skillkit remove report" in refusal
    assert "skillkit update report" in refusal
    assert "quarantined: leaks" in run("remove", "chart").stderr
    assert not list(project.glob(".*/skills/*/SKILL.md"))
    run("quarantine", "report@1.0.0", "--undo")
    assert versions() == {"report": "1.0.0"}


@pytest.mark.parametrize("heard_by", ["install", "outdated", "time"])
def test_a_quarantine_reaches_a_run_despite_the_installed_copy(publish, monkeypatch, heard_by):
    publish("report", "1.1.0")
    run("add", "report@1.1.0")
    assert DESCRIPTION in run("run", "--show-prompt", "hi").stdout
    run("quarantine", "report@1.1.0", "--reason", "leaks")
    if heard_by == "time":
        monkeypatch.setattr("skillkit.sources.registry.records.CONFIRMED_SECONDS", 0)
    else:
        run(heard_by, code=int(heard_by == "install"))
    assert "quarantined: leaks" in run("run", "--show-prompt", "hi", code=1).stderr
