"""A project, a real registry and a real repository."""

import shutil

import pytest

from skillkit.bundle import read_folder
from skillkit.client.registry import connect
from tests.install.commands.helpers import git, write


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
