from contextlib import ExitStack

import httpx
import pytest

from skillkit.client.registry import RegistryClient
from tests.support.team import Team
from tests.support.visitor import Visitor


@pytest.fixture(
    scope="session", params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)]
)
def backend(request):
    """Every test here that uses a registry runs on SQLite with disk, and on PostgreSQL with S3."""
    return request.param


@pytest.fixture(scope="session")
def registry_server(shared_server, backend):
    return shared_server(backend)


@pytest.fixture
def storage(new_storage, backend):
    """A database and blob store that nothing has used."""
    return new_storage(backend)


@pytest.fixture(scope="session")
def session_api(registry_server):
    headers = {"authorization": f"Bearer {registry_server.token}"}
    with httpx.Client(base_url=registry_server.url, headers=headers, timeout=60) as client:
        yield client


@pytest.fixture
def api(registry, session_api):
    """Plain HTTP to an empty registry, with the administrator's token."""
    return session_api


@pytest.fixture
def team(registry):
    with Team(registry) as team:
        yield team


@pytest.fixture
def client_for(registry):
    """Makes a `RegistryClient` with a token, or with None for no token."""
    with ExitStack() as stack:
        yield lambda token: stack.enter_context(RegistryClient(registry.url, token=token))


@pytest.fixture
def root(registry, client_for):
    """A `RegistryClient` of an empty registry, with the administrator's token."""
    return client_for(registry.token)


@pytest.fixture
def visitor(registry):
    with ExitStack() as stack:

        def arrive(token=None):
            client = stack.enter_context(Visitor(base_url=registry.url, verify=False))
            if token:
                assert client.submit("/ui/sign-in", token=token).status_code == 303
            return client

        yield arrive


@pytest.fixture
def admin(visitor, registry):
    return visitor(registry.token)
