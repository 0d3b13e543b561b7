"""A registry that answers as release 0.1.0 does."""

import json

import pytest

from skillkit.client import collections, lifecycle, mirrors
from skillkit.client.registry import RegistryClient
from skillkit.client.replies import UnsupportedError
from tests.client.helpers import upload


@pytest.fixture
def client(impostor):
    problem = {"message": "Not Found", "type": "invalid_request_error", "code": "unknown_route"}
    for path in ("/v1/mirrors", "/v1/collections"):
        impostor.replies[path] = (404, json.dumps({"error": problem}).encode())
    impostor.replies["/v1/me"] = (200, b'{"user": "ann", "admin": false}')
    with RegistryClient(impostor.url) as client:
        yield client


@pytest.mark.parametrize(
    "call",
    [
        mirrors.list_mirrors,
        collections.list_collections,
        lambda client: upload(client, notes="It would drop these."),
        lambda client: lifecycle.review_queue(client, None, commit="abcdef0"),
    ],
)
def test_what_it_lacks_is_named_with_the_way_out(client, call):
    with pytest.raises(UnsupportedError, match=r"(?s)does not support .* upgrade it"):
        call(client)


def test_it_has_no_collection_of_any_name(client):
    assert collections.find_collection(client, "acme", "starter") is None
