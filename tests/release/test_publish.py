"""`skillkit publish` on a repository: namespaces, origins, notes and requirements."""

import os
import pty
import subprocess

import pytest

from skillkit.bundle import read_folder
from skillkit.client.registry import connect
from tests.support.command import SKILLKIT
from tests.support.skills import make_skill

pytestmark = pytest.mark.usefixtures("registry")


def published(run, *arguments, **options):
    report = run.json("publish", *arguments, **options)
    return {f"{each['namespace']}/{each['name']}": each for each in report["published"]}


def requiring(parent, name, requires):
    header = f'name: {name}\ndescription: Helps.\nmetadata:\n  skillkit-requires: "{requires}"'
    return make_skill(parent, name, files={"SKILL.md": f"---\n{header}\n---\nHelp.\n"})


def test_the_nearest_file_that_sets_a_namespace_counts(run, tmp_path):
    for name in "abc":
        make_skill(tmp_path / name, name)
    (tmp_path / "skillkit.toml").write_text('namespace = "top"')
    (tmp_path / "b/skillkit.toml").write_bytes('namespace = "near"\r\n'.encode("utf-8-sig"))
    (tmp_path / "c/skillkit.toml").write_text("[validate]")
    variable = {"SKILLKIT_NAMESPACE": "variable"}

    assert list(published(run, ".")) == ["top/a", "near/b", "top/c"]
    assert list(published(run, "b", env=variable)) == ["variable/b"]
    assert list(published(run, "b", "--namespace", "flag", env=variable)) == ["flag/b"]
    (tmp_path / "skillkit.toml").write_text('namespace = "My Team"')
    assert "skillkit.toml: 'My Team' cannot be" in run("publish", "a", code=1).stderr


def test_invalid_and_excluded_skills_can_be_left_out(run, tmp_path):
    skills = [("all", "good"), ("all/drafts", "draft"), ("all", "old"), ("all/x", "good")]
    for folder, name in skills:
        make_skill(tmp_path / folder, name, body=folder)
    make_skill(tmp_path / "all", "broken", description="Use when: asked")
    flags = ["--skip-invalid", "--exclude", "all/drafts", "--exclude", "o*"]

    report = run.json("publish", "all", *flags)

    (good,) = report["published"]
    assert good["digest"] == read_folder(tmp_path / "all/good").digest
    assert [each["path"] for each in report["skipped"]] == ["all/broken", "all/x/good"]
    counted = "Found 3 skills: 1 with errors, 1 fit to publish, 1 whose name is taken"
    assert counted in run("publish", "all", *flags).stderr
    run("publish", "all/broken", "--skip-invalid", code=1)
    run("publish", "all/good", "misspelt", "--skip-invalid", code=1)


def test_the_origin_has_a_commit_only_for_committed_content(run, repository):
    repository.git("remote", "add", "origin", "https://ci:hunter2@example.com/team/skills.git")
    (repository.folder / "LICENSE").write_text("SPDX-License-Identifier: MIT")
    (repository.skill / ".env").write_text("Never packed, so it changes nothing.")

    assert published(run, repository.folder)["default/greeter"]["origin"] == {
        "repository": "https://example.com/team/skills.git",
        "commit": repository.first,
        "folder": "skills/greeter",
        "license": "MIT",
    }
    (repository.skill / "run.sh").unlink()
    assert published(run, repository.skill)["default/greeter"]["origin"]["commit"] is None
    origin = published(run, repository.url, "--namespace", "team")["team/greeter"]["origin"]
    assert (origin["repository"], origin["commit"]) == (repository.url, repository.first)


def test_notes_come_from_the_flag_the_changelog_or_the_log(run, repository):
    def notes(*flags):
        return published(run, repository.skill, *flags)["default/greeter"]["notes"]

    notes()
    for subject, name in (("Wave", "greeter"), ("Add another", "other"), ("Bow", "greeter")):
        make_skill(repository.folder / "skills", name, body=subject)
        repository.git("add", ".")
        repository.git("commit", "-m", subject)
    assert notes() == "- Bow\n- Wave"

    changelog = {"CHANGELOG.md": "## 2.0.0\nNods.\n## 1.0.0\nBows.\n"}
    repository.commit(version="2.0.0", files=changelog)
    assert notes() == "Nods."
    repository.commit(version="2.0.1")
    assert notes("--notes", "By hand.") == "By hand."


def test_a_revert_of_a_revert_moves_the_default_each_time(run, tmp_path):
    defaults = []
    for version in ("1.0.0", "1.1.0", "1.0.0", "1.1.0"):
        run("publish", make_skill(tmp_path, version=version))
        with connect() as client:
            defaults += [each.label for each in client.defaults("default")]
    assert defaults == ["1.0.0", "1.1.0", "1.0.0", "1.1.0"]
    kept = run("publish", make_skill(tmp_path, version="1.0.0"), "--no-default")
    assert "the default is still @2" in kept.stdout


@pytest.mark.slow
def test_a_revert_names_the_command_that_makes_ranges_follow_it(run, tmp_path):
    for version in ("1.0.0", "1.1.0", "1.2.0-rc.1", "1.0.0"):
        result = run("publish", make_skill(tmp_path, version=version))

    assert "a range can still choose default/greeter@2 (1.1.0)." in result.stderr
    run(*result.stderr.rpartition("skillkit ")[2].split())
    with connect() as client:
        assert client.resolve(["greeter@^1"])[0].label == "1.0.0"


def test_names_what_git_ignores_before_uploading_it(run, repository):
    (repository.folder / ".gitignore").write_text("*.local\nout/\n")
    make_skill(repository.folder / "skills", files={"notes.local": "", "out/a": "", "out/b": ""})

    assert "git ignores" not in run("publish", ".", "--include-ignored", "--dry-run").stderr
    done = run("publish", "repository")

    warning, _ = done.stderr.split("Uploading")
    assert "git ignores notes.local, out, but" in warning
    assert "repository/skills/greeter/.skillignore" in warning
    (version,) = published(run, "repository").values()
    assert version["digest"] == read_folder(repository.skill).digest
    assert version["origin"]["commit"] is None


def test_at_a_terminal_the_user_can_stop_an_upload_of_what_git_ignores(repository):
    (repository.folder / ".gitignore").write_text("*.local\n")
    (repository.skill / "notes.local").write_text("Private.")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")

    command = [SKILLKIT, "publish", repository.skill]
    done = subprocess.run(command, stdin=terminal, stderr=terminal, check=False)
    os.close(keyboard)
    os.close(terminal)

    assert done.returncode == 1
    with connect() as client:
        assert not list(client.skills())


def test_requirements_are_checked_under_their_full_names(run, tmp_path):
    requiring(tmp_path / "all", "eps", "zeta")
    requiring(tmp_path / "all", "right", "acme/zeta@^1")
    requiring(tmp_path / "all", "early", "acme/zeta@^2 omega")
    make_skill(tmp_path / "all", "zeta", version="1.2.0")

    errors = run("publish", "all", "--namespace", "acme", code=1).stderr

    assert "acme/eps requires default/zeta, which does not exist" in errors
    assert "If you meant acme/zeta" in errors
    assert "acme/early requires acme/zeta@^2, which is neither" in errors
    assert "acme/early requires default/omega, which is neither" in errors
    assert "acme/right requires" not in errors
    assert "3 published, 0 unchanged, 1 not published: eps" in errors

    run("publish", "all/zeta")
    errors = run("publish", "all/eps", "--namespace", "acme").stderr
    assert "acme/eps requires default/zeta, not acme/zeta" in errors
