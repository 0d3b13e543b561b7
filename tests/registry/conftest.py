import httpx
import pytest


@pytest.fixture(scope="session")
def session_api(registry_server):
    headers = {"authorization": f"Bearer {registry_server.token}"}
    with httpx.Client(base_url=registry_server.url, headers=headers, timeout=60) as client:
        yield client


@pytest.fixture
def api(registry, session_api):
    """Plain HTTP to an empty registry, with the administrator's token."""
    return session_api
