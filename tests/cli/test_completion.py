import os
import subprocess
from pathlib import Path

from tests.support import needs
from tests.support.command import SKILLKIT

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


def test_bash_completes_commands_flags_and_arguments():
    path = f"{Path(SKILLKIT).parent}{os.pathsep}{os.environ['PATH']}"
    shown = subprocess.check_output(
        [needs.program("bash"), "-c", SCRIPT], env=os.environ | {"PATH": path}, text=True
    )
    assert shown.splitlines() == ["publish", "--dry-run", "minor"]


def test_listing_the_commands_imports_none_of_them(skillkit):
    typed = {"_SKILLKIT_COMPLETE": "bash_complete", "COMP_WORDS": "skillkit ", "COMP_CWORD": "1"}
    done = skillkit(env=typed | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "plain,validate" in done.stdout
    assert "skillkit.errors" in done.stderr
    assert "skillkit.bundle" not in done.stderr
