"""The project commands, in this process, against a real registry and real repositories."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from skillkit.bundle import read_folder, write_zip
from skillkit.cli.main import main
from skillkit.client.registry import connect
from tests.support.command import SKILLKIT
from tests.support.skills import DESCRIPTION, make_skill, tree

NOWHERE = "http://registry.invalid"


def run(*args, code=0):
    done = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


def versions():
    skills = json.loads(run("install", "--frozen", "--json").stdout)["skills"]
    return {each["name"]: each["label"] for each in skills}


def write(parent, name, version, **access):
    lines = "".join(f'  skillkit-{key}: "{value}"\n' for key, value in access.items())
    header = f'name: {name}\ndescription: {DESCRIPTION}\nmetadata:\n  version: "{version}"\n{lines}'
    files = {"SKILL.md": f"---\n{header}---\nStep {version}\n", "run.sh": "#!/bin/sh\n"}
    return make_skill(parent, name, files=files)


def git(folder, *args):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *settings, *args], cwd=folder, check=True, capture_output=True)


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def publish(registry, tmp_path):
    def publish(name, version, **access):
        folder = write(tmp_path / "authored" / version, name, version, **access)
        with connect() as client:
            client.publish(read_folder(folder), name=name)
        return folder

    return publish


@pytest.fixture
def clone(project, tmp_path, monkeypatch):
    """Moves to a copy of the manifest and lock, on a machine with an empty cache."""

    def clone():
        (folder := tmp_path / "clone").mkdir()
        for name in ("skills.toml", "skills.lock"):
            shutil.copy(project / name, folder)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("SKILLKIT_HOME", str(tmp_path / "other-machine"))
        return folder

    return clone


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "repository"
    for name in ("report", "chart"):
        write(folder / "skills", name, "1.0.0")
    for command in ("init", "add .", "commit -m First", "tag v1"):
        git(folder, *command.split())
    return folder


def test_a_clone_gets_the_locked_version_after_a_release(publish, clone):
    original = publish("report", "1.0.0")
    run("add", "report@^1")
    publish("report", "1.1.0")
    folder = clone()
    run("install")
    for target in (".agents", ".claude"):
        assert tree(folder / target / "skills/report") == tree(original)


@pytest.mark.parametrize("erased", [False, True])
def test_a_moved_tag_gives_the_original_bytes_or_fails(repository, clone, erased):
    run("add", f"{repository.as_uri()}@v1#skills")
    original = tree(repository / "skills/report")
    write(repository / "skills", "report", "6.6.6")
    git(repository, "commit", "-am", "Second", *(["--amend"] if erased else []))
    git(repository, "tag", "-f", "v1")
    if erased:
        git(repository, "reflog", "expire", "--expire=now", "--all")
        git(repository, "gc", "--prune=now")
    folder = clone()
    before = tree(folder)
    run("install", "--frozen", code=int(erased))
    if erased:
        assert tree(folder) == before
    else:
        assert tree(folder / ".agents/skills/report") == original
    run("update")
    assert versions() == {"chart": "1.0.0", "report": "6.6.6"}


def test_a_changed_revision_is_locked_anew(repository):
    run("add", f"{repository.as_uri()}@v1#skills/report")
    write(repository / "skills", "report", "2.0.0")
    git(repository, "commit", "-am", "Second")
    git(repository, "tag", "v2")
    edit("skills.toml", "@v1", "@v2")
    run("install")
    assert versions() == {"report": "2.0.0"}


def test_an_altered_blob_fails_a_frozen_install(publish, registry, clone, tmp_path):
    digest = read_folder(publish("report", "1.0.0", network="never-downloaded.example.com")).digest
    with connect() as client:  # Not through `add`, whose download the registry would keep.
        (version,) = client.resolve(["report"])
    Path("skills.toml").write_text(f'registry = "{registry.url}"\n[skills]\nreport = "report"\n')
    Path("skills.lock").write_text(
        f'format = 1\n[[skill]]\nname = "report"\nwanted = "report"\nregistry = "{registry.url}"\n'
        f'within = "default/report"\nversion = "{version.version}"\ndigest = "{digest}"\n'
    )
    forged = io.BytesIO()
    write_zip(read_folder(write(tmp_path / "forged", "report", "1.0.0")), forged, folder="report")
    (blob,) = (path for path in registry.data_dir.rglob(f"*{digest[-40:]}*") if path.is_file())
    blob.unlink()
    blob.write_bytes(forged.getvalue())
    folder = clone()
    assert digest in run("install", "--frozen", code=1).stderr
    assert sorted(tree(folder)) == ["skills.lock", "skills.toml"]


def test_frozen_never_writes_and_install_locks_only_what_changed(publish, project):
    publish("report", "1.0.0")
    publish("chart", "1.0.0")
    run("add", "report")
    publish("report", "1.1.0")
    edit("skills.toml", "[skills]", '[skills]\nchart = "^1"')
    before = tree(project)
    assert "chart is not locked" in run("install", "--frozen", code=1).stderr
    assert tree(project) == before
    run("install")
    assert versions() == {"chart": "1.0.0", "report": "1.0.0"}


def test_a_lock_cannot_send_a_name_to_another_registry(publish, registry):
    publish("report", "1.0.0")
    run("add", "report")
    edit("skills.lock", registry.url, NOWHERE)
    assert "not its source" in run("install", "--frozen", "--offline", code=1).stderr
    publish("chart", "1.0.0")
    refused = run("add", "chart", "--registry", NOWHERE, "--offline", code=1)
    assert f"from {registry.url}" in refused.stderr


def test_offline_installs_from_the_cache_alone(publish, project, clone):
    original = publish("report", "1.0.0")
    run("add", "report")
    shutil.rmtree(".agents")
    run("install", "--offline", "--frozen")
    assert tree(project / ".agents/skills/report") == tree(original)
    clone()
    assert "cache" in run("install", "--offline", code=1).stderr


def test_required_skills_come_and_go_with_what_requires_them(publish, project):
    publish("base", "1.0.0")
    publish("base", "2.0.0")
    write(project / "src", "report", "1.0.0", requires="base@^1")
    assert "required by report" in run("add", "./src/report").stdout
    assert versions() == {"base": "1.0.0", "report": "1.0.0"}
    before = tree(project)
    assert "report" in run("add", "base@^2", code=1).stderr
    assert tree(project) == before
    run("add", "base@^1")
    assert "base stays" in run("remove", "base").stderr
    before = tree(project)
    assert "only because report" in run("remove", "base", code=1).stderr
    assert tree(project) == before
    run("remove", "report")
    assert versions() == {}
    assert not tree(project / ".agents")


def test_a_badly_merged_lock_fails_frozen_and_is_mended_by_install(publish):
    publish("base", "1.0.0")
    publish("report", "1.0.0", requires="base")
    run("add", "report")
    header, _base, report = Path("skills.lock").read_text().split("[[skill]]")
    Path("skills.lock").write_text(f"{header}[[skill]]{report}")
    assert "report requires base" in run("install", "--frozen", code=1).stderr
    run("install")
    assert versions().keys() == {"base", "report"}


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
    shutil.rmtree(project / ".claude/skills/report")
    assert "quarantined: leaks" in run("remove", "chart").stderr
    assert [each.parent.name for each in project.glob(".*/skills/*/SKILL.md")] == ["report"]
    run("quarantine", "report@1.0.0", "--undo")
    assert versions() == {"report": "1.0.0"}


@pytest.mark.parametrize("heard_by", ["install", "outdated", "time"])
def test_a_quarantine_reaches_a_run_despite_the_installed_copy(publish, monkeypatch, heard_by):
    publish("report", "1.1.0")
    run("add", "report@1.1.0")
    assert DESCRIPTION in run("run", "--show-prompt", "hi").stdout
    run("quarantine", "report@1.1.0", "--reason", "leaks")
    if heard_by == "time":
        monkeypatch.setattr("skillkit.client.resolutions.CONFIRMED_SECONDS", 0)
    else:
        run(heard_by, code=int(heard_by == "install"))
    assert "quarantined: leaks" in run("run", "--show-prompt", "hi", code=1).stderr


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


def test_installing_folders_imports_nothing_heavy(project):
    run("add", write(project / "src", "report", "1.0.0"))
    command = [sys.executable, "-X", "importtime", "-m", "skillkit", "install"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "tomllib" in imported
    assert not imported & {"httpx", "resolvelib", "tomlkit", "cryptography"}
