import json

import pytest
from click.testing import CliRunner

from skillkit.cli.main import main
from tests.sources.repository import Repository


@pytest.fixture
def repository(tmp_path):
    """A repository whose one commit has the skill `skills/greeter`."""
    return Repository(tmp_path / "repository")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in this process, which suits a test of many commands. `.json` parses stdout."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, code=0, **options):
        done = CliRunner().invoke(
            main, list(map(str, arguments)), catch_exceptions=False, **options
        )
        assert done.exit_code == code, done.output
        return done

    invoke.json = lambda *words, **options: json.loads(invoke(*words, "--json", **options).stdout)
    return invoke
