"""`skillkit exec`."""

import os
import pty
import subprocess

import pytest

from tests.sandbox.repositories import git, make_home, make_repository
from tests.support import needs
from tests.support.command import SKILLKIT
from tests.support.skills import make_skill
from tests.support.wheels import write_wheel

EXEC = ["exec", "--sandbox", "bubblewrap"]


@pytest.fixture(autouse=True)
def _bubblewrap():
    needs.program("bwrap")


def test_input_output_and_exit_code_are_passed_on_unchanged(tmp_path):
    data = bytes(range(256)) * 4096
    command = ["sh", "-c", 'cat; echo "$1" >&2; exit 7', "sh", "a 'b' $c --mode"]
    done = subprocess.run(
        [SKILLKIT, *EXEC, *command], cwd=tmp_path, input=data, capture_output=True
    )
    assert (done.returncode, done.stderr) == (7, b"a 'b' $c --mode\n")
    assert done.stdout == data


def test_a_terminal_is_not_steered_and_its_idle_input_is_not_waited_for(tmp_path):
    screen, terminal = pty.openpty()
    command = [SKILLKIT, *EXEC, "--", "printf", r"\033]0;title\007"]
    subprocess.run(command, cwd=tmp_path, stdin=terminal, stdout=terminal, check=True)
    assert os.read(screen, 100) == rb"\x1b]0;title\x07"
    os.close(terminal)
    os.close(screen)


def test_packages_come_from_flags_and_settings_and_mounts_are_read_only(
    skillkit, skillkit_home, wheels, tmp_path_factory
):
    for name in ("flagged", "configured"):
        write_wheel(wheels, name)
    (skillkit_home / "config.toml").write_text('with = ["configured"]')
    script = f"python -c 'import flagged, configured' && ls {wheels} && touch {wheels}/new"
    flags = ["--with", "flagged", "--mount", wheels]
    done = skillkit(*EXEC, *flags, "--", "sh", "-c", script, code=1)
    assert "flagged-1.0" in done.stdout
    assert "Read-only" in done.stderr
    assert "does not name" in skillkit(*EXEC, "--with", "./local", "true", code=1).stderr


@pytest.mark.slow
def test_commits_need_the_flag_and_outlive_an_interrupt(tmp_path, monkeypatch):
    make_home(tmp_path / "home", monkeypatch)
    project = make_repository(tmp_path / "project")
    script = "git commit --allow-empty -qm Second && echo done && sleep 60"
    command = ["--", "bash", "-c", script]
    done = subprocess.run([SKILLKIT, *EXEC, *command], cwd=project, input=b"", capture_output=True)
    assert b"--allow-commits" in done.stderr
    allowed = [SKILLKIT, *EXEC, "--allow-commits", *command]
    with subprocess.Popen(allowed, cwd=project, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"done\n"
        process.terminate()
    assert git(project, "log", "--format=%s").split() == ["Second", "First"]


def test_a_loaded_skill_cannot_be_changed_through_the_workspace(skillkit, tmp_path):
    named, locked = (make_skill(tmp_path / "skills", name) for name in ("named", "locked"))
    skillkit("add", "./skills/locked")
    script = "for s in named locked; do echo x >> skills/$s/SKILL.md; done; echo x > skills/other"
    done = skillkit(*EXEC, "--skill", "./skills/named/SKILL.md", "sh", "-c", script)
    assert done.stderr.count("Read-only") == 2
    assert all((each / "SKILL.md").read_text().endswith("hello.\n") for each in (named, locked))
