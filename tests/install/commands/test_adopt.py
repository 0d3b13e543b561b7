"""Listing and taking over skills that skillkit did not install."""

import json
import shutil
from pathlib import Path

import pytest

from tests.install.commands.helpers import edit, git, run, versions, write
from tests.support.skills import tree


def listed(*flags):
    return {
        each["name"]: each["status"]
        for each in json.loads(run("installed", "--json", *flags).stdout)["skills"]
    }


def install_as_npx_does(root, repository, lock):
    entries = {}
    (root / ".claude/skills").mkdir(parents=True)
    for name in ("report", "chart"):
        copy = shutil.copytree(repository / "skills" / name, root / ".agents/skills" / name)
        (copy / "run.sh").chmod(0o644)
        (root / ".claude/skills" / name).symlink_to(f"../../.agents/skills/{name}")
        path, url = f"skills/{name}/SKILL.md", repository.as_uri()
        entries[name] = {"source": url, "sourceType": "git", "skillPath": path}
    (root / lock).write_text(json.dumps({"version": 1, "skills": entries}))


@pytest.mark.parametrize("user", [False, True])
def test_what_npx_installed_is_locked_as_it_is_and_follows_its_source(
    project, user_home, repository, user
):
    root, flags = (user_home, ["--user"]) if user else (project, [])
    install_as_npx_does(
        root, repository, ".agents/.skill-lock.json" if user else "skills-lock.json"
    )
    (root / ".agents/skills/report/.env").write_text("mine")
    write(repository / "skills", "report", "2.0.0")
    git(repository, "commit", "-am", "Second")
    assert listed(*flags) == {"report": "unmanaged", "chart": "unmanaged"}
    run("adopt", *flags)
    assert listed(*flags) == {"report": "ok", "chart": "ok"}
    assert "Step 1.0.0" in (root / ".claude/skills/report/SKILL.md").read_text()
    run("update", *flags)
    assert "Step 2.0.0" in (root / ".claude/skills/report/SKILL.md").read_text()
    assert (root / ".claude/skills/report/.env").read_text() == "mine"
    run("remove", "chart", *flags)
    assert not (root / ".claude/skills/chart").is_symlink()


def test_an_edited_copy_becomes_its_own_source(project, repository):
    install_as_npx_does(project, repository, "skills-lock.json")
    edit(".agents/skills/report/SKILL.md", "Step", "My step")
    mine = tree(project / ".agents/skills/report")
    assert "report matches no version in its source" in run("adopt").stderr
    assert tree(project / "skills/report") == tree(project / ".agents/skills/report") == mine
    assert f'chart = "{repository.as_uri()}#skills/chart"' in Path("skills.toml").read_text()


def test_a_source_that_cannot_be_reached_is_not_forgotten(project, repository):
    install_as_npx_does(project, repository, "skills-lock.json")
    shutil.rmtree(repository)
    assert "--local" in run("adopt", code=1).stderr
    run("adopt", "--local")
    assert versions().keys() == {"report", "chart"}


def test_skills_installed_by_hand_reach_a_clone(project, repository, clone):
    write(project / ".claude/skills", "note", "1.0.0").rename(".claude/skills/note-main")
    Path(".claude/skills/note-main/.env").write_text("mine")
    write(project / ".cursor/skills/group", "table", "1.0.0")
    shutil.copytree(repository / "skills/chart", ".claude/skills/chart")
    before = tree(project)
    run("adopt", "--dry-run")
    assert tree(project) == before
    run("adopt", "--from", repository.as_uri())
    assert listed() == {"note": "ok", "table": "ok", "chart": "ok"}
    assert Path(".claude/skills/note/.env").read_text() == "mine"
    assert sorted(tree(project / "skills")) == [
        f"{name}/{file}" for name in ("note", "table") for file in ("SKILL.md", "run.sh")
    ]
    shutil.copytree(project / "skills", clone() / "skills")
    assert versions().keys() == {"note", "table", "chart"}


def test_copies_that_differ_or_are_invalid_are_left_and_the_rest_adopted(project):
    write(project / ".claude/skills", "report", "1.0.0")
    write(project / ".agents/skills", "report", "2.0.0")
    (write(project / ".claude/skills", "bad", "1.0.0") / "SKILL.md").write_text("# Notes")
    write(project / ".claude/skills", "chart", "1.0.0")
    assert "report and .claude/skills/report differ" in run("adopt", code=1).stderr
    assert listed() == {"report": "unmanaged", "bad": "unmanaged", "chart": "ok"}
    assert "no unmanaged skill called chart" in run("adopt", "chart", code=1).stderr


def test_a_link_to_the_users_own_folder_makes_that_the_source(project):
    write(project / "tools", "report", "1.0.0")
    Path(".claude/skills").mkdir(parents=True)
    Path(".claude/skills/report").symlink_to("../../tools/report")
    run("adopt")
    assert 'report = "./tools/report"' in Path("skills.toml").read_text()
    assert listed() == {"report": "ok"}


def test_adopting_never_writes_over_another_skill_in_a_folder_of_that_name(project):
    run("add", write(project / "src", "table", "1.0.0"))
    write(project / ".agents/skills", "report", "1.0.0")
    write(project / ".claude/skills", "chart", "1.0.0").rename(".claude/skills/report")
    before = tree(project)
    assert "something else is there" in run("adopt", "report", code=1).stderr
    assert tree(project) == before
    run("adopt")
    assert listed() == {"table": "ok", "report": "ok", "chart": "ok"}
