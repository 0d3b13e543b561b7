import pytest

from skillkit.model import failures


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(failures, "FIRST_WAIT", 0.001)
