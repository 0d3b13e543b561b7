import os
import subprocess
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.command import SKILLKIT
from tests.support.skills import make_skill

SCRIPT = """
eval "$(skillkit completion bash)"
tab() {
    COMP_WORDS=(skillkit "$@") COMP_CWORD=$# COMPREPLY=()
    _skillkit_completion skillkit
    echo "${COMPREPLY[*]}"
}
tab pub
tab publish --dr
tab version report mi
"""


def printed_by(shell, script, home, *args):
    path = f"{Path(SKILLKIT).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output(
        [needs.program(shell), "-c", script, *args],
        env=os.environ | {"PATH": path, "HOME": str(home)},
        cwd=home,
        text=True,
    ).splitlines()


def test_bash_completes_commands_flags_and_arguments(tmp_path):
    assert printed_by("bash", SCRIPT, tmp_path) == ["publish", "--dry-run", "minor"]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("add", "add\tInstall skills for Claude Code, Codex and others."),
        ("validate --format=s", "--format=sarif"),
        ("validate ~/SK", "~/SKILL.md"),
        ("eval --against SK", "SKILL.md"),
        ("version mi", "minor"),
        ("version SK", "SKILL.md"),
    ],
)
def test_fish_completes_inside_a_skill(tmp_path, typed, offered):
    script = 'skillkit completion fish | source; complete --do-complete "skillkit $argv"'
    assert printed_by("fish", script, make_skill(tmp_path), typed) == [offered]


def test_listing_the_commands_imports_none_of_them(skillkit):
    typed = {"_SKILLKIT_COMPLETE": "bash_complete", "COMP_WORDS": "skillkit ", "COMP_CWORD": "1"}
    done = skillkit(env=typed | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "plain,validate" in done.stdout
    assert "skillkit.errors" in done.stderr
    assert "skillkit.bundle" not in done.stderr
