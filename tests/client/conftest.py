import pytest

from tests.client.helpers import running_impostor


@pytest.fixture
def impostor():
    with running_impostor() as server:
        yield server
