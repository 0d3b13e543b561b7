import os

import pytest
from hypothesis import settings

from tests.support.command import Skillkit

pytest_plugins = [
    f"tests.support.{name}" for name in ("containers", "endpoint", "registry", "upstream", "wheels")
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def skillkit_home(tmp_path_factory, monkeypatch):
    """Keep every test away from the settings, tokens and cache of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(("SKILLKIT_", "OPENAI_")):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("skillkit-home")
    monkeypatch.setenv("SKILLKIT_HOME", str(home))
    return home


@pytest.fixture
def skillkit(tmp_path):
    """The installed command, run in this test's own folder."""
    return Skillkit(cwd=tmp_path)


@pytest.fixture
def anyio_backend():
    return "asyncio"
