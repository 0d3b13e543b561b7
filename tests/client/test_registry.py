import json
import random

import pytest

from skillkit import wire
from skillkit.bundle import read_folder
from skillkit.client.registry import RegistryClient, connect
from skillkit.errors import AuthenticationError, NetworkError, NotFoundError, RegistryError
from tests.client.helpers import dead_address, publish
from tests.support.skills import make_skill


@pytest.mark.parametrize(("token", "cause"), [(None, "needs a token"), ("no", "did not accept")])
def test_a_missing_or_wrong_token_points_to_login(tmp_path, registry, token, cause):
    # So large that the refusal comes while the upload is still being sent.
    bundle = read_folder(make_skill(tmp_path, files={"big": random.Random(0).randbytes(8 << 20)}))

    with (
        RegistryClient(registry.url, token=token) as client,
        pytest.raises(AuthenticationError, match=cause) as raised,
    ):
        client.publish(bundle, name="greeter")

    assert f"skillkit login {registry.url}" in raised.value.hint
    assert (f"SKILLKIT_REGISTRY={registry.url}" in raised.value.hint) == (token is None)


def test_a_dead_server_points_to_serve():
    with (
        dead_address() as url,
        RegistryClient(url) as client,
        pytest.raises(NetworkError, match=r"(?s)cannot reach the registry.*skillkit serve"),
    ):
        client.identity()


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((200, b"<html>Welcome</html>"), "does not answer like a skillkit registry"),
        ((200, b'{"status": "ok"}'), "does not answer like a skillkit registry"),
        ((404, b"<html>Not Found</html>"), "does not answer like a skillkit registry"),
        ((502, b"<html>Bad Gateway</html>"), "answered 502 Bad Gateway"),
        ((413, b""), "upload limit of the proxy"),
        ((302, b"", ("Location", "/sign-in")), "redirects to /sign-in"),
    ],
)
def test_another_kind_of_server_is_explained(impostor, reply, message):
    impostor.replies["/v1/me"] = reply

    with RegistryClient(impostor.url) as client, pytest.raises(RegistryError, match=message):
        client.identity()

    assert impostor.requests == ["/v1/me"]


def test_one_error_names_every_reference_that_failed(tmp_path, registry):
    publish(make_skill(tmp_path))

    with connect() as client, pytest.raises(NotFoundError) as raised:
        client.resolve(["absent", "greeter", "greeter@9"])

    assert [line.split(":")[0] for line in raised.value.message.splitlines()] == [
        "absent",
        "greeter@9",
    ]


def test_resolves_more_references_than_one_request_holds(tmp_path, registry):
    first, last = (publish(make_skill(tmp_path, name)) for name in ("first", "last"))

    with connect() as client:
        versions = client.resolve(["first"] * wire.MAX_REFS_PER_REQUEST + ["last"])

    assert versions == [first] * wire.MAX_REFS_PER_REQUEST + [last]


def test_a_list_that_never_ends_is_given_up(tmp_path, registry, impostor):
    version = publish(make_skill(tmp_path)).model_dump()
    page = {"data": [version], "first_id": None, "last_id": None, "has_more": True}
    impostor.replies["/v1/skills/skill_a/versions"] = (200, json.dumps(page).encode())

    with RegistryClient(impostor.url) as client, pytest.raises(RegistryError, match="circle"):
        list(client.versions("skill_a"))
