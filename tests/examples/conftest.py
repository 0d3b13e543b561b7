import subprocess
import sys

import pytest

from tests.examples.skills import EXAMPLES


@pytest.fixture
def script(tmp_path):
    """Run an example's script in this test's folder, with only the standard library."""

    def run(name, *arguments, status=0, stdin=None):
        (path,) = EXAMPLES.glob(f"*/scripts/{name}")
        command = [sys.executable, "-B", "-S", path, *arguments]
        result = subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result.stderr if status else result.stdout

    return run
