import ast
import os

import pytest

from tests.examples.skills import EXAMPLES

SOURCES = sorted(EXAMPLES.glob("*/scripts/*.py"))
COMMANDS = [path for path in SOURCES if "__main__" in path.read_text()]


@pytest.mark.parametrize("path", COMMANDS, ids=lambda path: path.name)
def test_commands_are_executable_and_explain_themselves(path, script):
    assert os.access(path, os.X_OK)
    assert path.read_text().startswith("#!/usr/bin/env python3\n")
    assert script(path.name, "--help").startswith(f"usage: {path.name}")
    assert f"$SKILL/scripts/{path.name}" in (path.parents[1] / "SKILL.md").read_text()


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.name)
def test_syntax_is_that_of_python_3_9(path):
    ast.parse(path.read_text(), feature_version=(3, 9))
