import pytest

from tests.client.conftest import impostor
from tests.sources.repository import Repository

__all__ = ["impostor"]


@pytest.fixture
def git_config(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return tmp_path / "gitconfig"


@pytest.fixture
def repo(tmp_path, git_config):
    return Repository(tmp_path / "repo")
