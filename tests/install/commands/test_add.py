"""Adding folders, and where a project keeps its files."""

import shutil
import subprocess
import sys

import pytest

from skillkit.bundle import read_folder, write_zip
from tests.install.commands.helpers import git, run, versions, write
from tests.support.command import SKILLKIT
from tests.support.skills import tree


def test_add_and_remove_keep_the_pin_of_an_edited_folder(project):
    run("add", write(project / "src", "report", "1.0.0"))
    write(project / "src", "report", "1.1.0")
    for command in (("add", write(project / "src", "chart", "1.0.0")), ("remove", "chart")):
        assert "skillkit update report" in run(*command).stderr
        assert versions()["report"] == "1.0.0"
    run("add", "./src/report")
    assert versions() == {"report": "1.1.0"}


def test_a_first_add_starts_the_project_at_the_repositorys_top(project, monkeypatch):
    git(project, "init")
    write(project / "src", "report", "1.0.0")
    monkeypatch.chdir("src")
    run("add", "./report")
    assert 'report = "./src/report"' in (project / "skills.toml").read_text()


def test_a_local_edit_stops_the_manifest_and_lock_from_changing_too(project):
    run("add", write(project / "src", "report", "1.0.0"))
    (project / ".claude/skills/report/run.sh").write_text("mine")
    before = tree(project)
    assert "run.sh" in run("remove", "report", code=1).stderr
    assert tree(project) == before
    run("remove", "./src/report", "--force")
    assert versions() == {}


def test_an_edited_folder_is_never_installed_under_its_old_pin(project, clone):
    run("add", write(project / "src", "report", "1.0.0"))
    write(project / "src", "report", "1.1.0")
    assert "skillkit update report" in run("install").stderr
    assert "Step 1.0.0" in (project / ".agents/skills/report/SKILL.md").read_text()
    shutil.copytree(project / "src", clone() / "src")
    assert "is locked to" in run("install", code=1).stderr


def test_paths_are_written_from_the_projects_folder(project, monkeypatch):
    run("add", write(project / "src", "report", "1.0.0"), "--target", "claude")
    with (project / "src/chart.zip").open("wb") as archive:
        write_zip(read_folder(write(project.parent, "chart", "1.0.0")), archive, folder="chart")
    monkeypatch.chdir("src")
    run("add", "chart.zip")
    run("add", "..")
    manifest = (project / "skills.toml").read_text()
    assert 'report = "./src/report"\nchart = "./src/chart.zip"\n' in manifest
    assert "registry" not in manifest
    assert not (project / ".agents").exists()


def test_a_source_cannot_be_where_installs_write(project):
    source = write(project / ".agents/skills", "report", "1.0.0")
    assert "Move it" in run("add", source, code=1).stderr
    shutil.copy(source / "SKILL.md", project)
    assert "holds the project" in run("add", ".", code=1).stderr
    assert not (project / "skills.toml").exists()


def test_user_skills_go_to_the_home_folder(project, user_home, skillkit_home):
    source = write(project.parent, "report", "1.0.0")
    run("add", "--user", source)
    assert tree(user_home / ".claude/skills/report") == tree(source)
    assert (skillkit_home / "skills.lock").exists()
    assert not tree(project)
    assert "no skills.toml" in run("install", code=1).stderr


def test_adds_at_the_same_time_lose_nothing(project):
    names = ["one", "two", "three"]
    folders = [write(project / "src", name, "1.0.0") for name in names]
    running = [subprocess.Popen([SKILLKIT, "add", folder]) for folder in folders]
    assert [process.wait(timeout=60) for process in running] == [0, 0, 0]
    assert versions().keys() == set(names)


@pytest.mark.parametrize("command", ["add", "install"])
def test_installing_folders_imports_nothing_heavy(project, command):
    arguments = ["add", write(project / "src", "report", "1.0.0")]
    if command == "install":
        run(*arguments)
        arguments = ["install"]
    python = [sys.executable, "-X", "importtime", "-m", "skillkit"]
    log = subprocess.run([*python, *arguments], capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "yaml" in imported
    assert not imported & {"httpx", "resolvelib", "tomlkit", "cryptography", "pydantic"}


def test_the_registry_is_recorded_only_once_a_folder_requires_a_skill(project, publish, registry):
    publish("chart", "1.0.0")
    run("add", write(project / "src", "plain", "1.0.0"))
    assert registry.url not in (project / "skills.toml").read_text()
    run("add", write(project / "src", "report", "1.0.0", requires="chart"))
    assert f'registry = "{registry.url}"' in (project / "skills.toml").read_text()
    assert versions().keys() == {"plain", "report", "chart"}


def test_adding_a_repository_downloads_it_once(repository, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_TRACE", str(trace := tmp_path / "trace"))
    run("add", f"{repository.as_uri()}@v1")
    assert trace.read_text().count("built-in: git fetch") == 1
    assert versions().keys() == {"report", "chart"}
