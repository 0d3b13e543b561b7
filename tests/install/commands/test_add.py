"""Adding folders, and where a project keeps its files."""

import json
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
    assert "skillkit adopt report" in run("add", source, code=1).stderr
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


@pytest.mark.parametrize(
    ("target", "variable", "folder"),
    [
        ("Claude-Code", "CLAUDE_CONFIG_DIR", "skills"),
        ("codex", "CODEX_HOME", "skills"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/skills"),
    ],
)
def test_an_agents_own_home_is_honoured(project, user_home, monkeypatch, target, variable, folder):
    source, home = write(project.parent, "report", "1.0.0"), project.parent / "moved"
    monkeypatch.setenv(variable, str(home))
    run("add", source, "--target", target)
    assert not home.exists()
    run("add", "--user", source, "--target", target)
    assert tree(home / folder / "report") == tree(source)
    assert not list(user_home.glob(".*/skills"))
    run("verify", "--user")
    run("remove", "--user", "report")
    assert not tree(home)


def test_agents_that_share_a_folder_get_one_copy(project):
    (project / "skills.toml").write_text('targets = ["Cursor", "codex", "windsurf"]\n')
    run("add", write(project.parent, "report", "1.0.0"))
    found = sorted(each.relative_to(project).parts[0] for each in project.rglob("SKILL.md"))
    assert found == [".agents", ".windsurf"]


def test_the_same_files_from_another_place_are_not_compared(project):
    run("add", write(project / "old", "report", "1.0.0"))
    shown = run("add", write(project / "new", "report", "1.0.0")).stdout
    assert "in place of ./old/report" in shown
    assert "differences" not in shown


def test_a_repository_does_not_replace_a_skill_from_elsewhere(project, repository):
    run("add", write(project / "src", "report", "0.1.0"))
    command = f"skillkit add {repository.as_uri()}#skills/report"
    assert f"kept report from ./src/report. To replace it, run: {command}" in (
        run("add", repository.as_uri()).stderr
    )
    assert versions() == {"report": "0.1.0", "chart": "1.0.0"}
    assert "in place of ./src/report" in run(*command.split()[1:]).stdout
    assert versions()["report"] == "1.0.0"
    assert "kept report" in run("add", "./src").stderr


def test_a_missing_name_that_could_be_a_repository_gets_a_hint(registry, project):
    assert "https://github.com/someone/skills" in run("add", "someone/skills", code=1).stderr
    assert not tree(project)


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


def test_one_part_of_a_repository_does_not_replace_a_skill_from_another(project, repository):
    url = repository.as_uri()
    run("add", f"{url}#skills")
    for name in ("report", "table"):
        write(repository / "others", name, "2.0.0")
    git(repository, "mv", "skills/chart", "others/chart")
    git(repository, "add", ".")
    git(repository, "commit", "-m", "Second")
    for source in (f"{url}#others", url):
        assert f"kept report from {url}#skills/report" in run("add", source).stderr
    assert versions() == {"report": "1.0.0", "chart": "1.0.0", "table": "2.0.0"}
    assert "#others/chart" in (project / "skills.toml").read_text()


def test_a_published_skills_flaws_are_remarked_on_only_when_it_is_new(publish):
    publish("base", "1.0.0")
    publish("report", "1.0.0", requires="base")
    assert "means default/base" in run("add", "report").stderr
    assert not run("install").stderr


@pytest.mark.parametrize("command", ["validate", "scan"])
def test_a_repository_can_be_checked_before_it_is_added(repository, command):
    def folders(source):
        skills = json.loads(run(command, source, "--json").stdout)["skills"]
        return [each["path"].partition("@")[2][10:] for each in skills]

    assert folders(repository.as_uri()) == ["/skills/chart", "/skills/report"]
    assert folders(f"{repository.as_uri()}@v1#skills/chart") == ["/skills/chart"]
