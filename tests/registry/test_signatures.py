import pytest

from skillkit import wire
from skillkit.client.registry import version_path
from tests.registry.uploads import publish, skill_zip
from tests.support.signing import simulated_hardware_signature


@pytest.fixture
def version(api):
    return publish(api, skill_zip("greeter")).version


def sign(api, version, name="default/greeter"):
    _, signature = simulated_hardware_signature(name, version.digest)
    return api.post(version_path(version, "signatures"), json={"signature": signature})


def test_a_signature_is_kept_and_logged_once(api, version):
    path = version_path(version, "signatures")
    added = sign(api, version).json()
    assert api.post(path, json={"signature": added["signature"]}).json() == added
    assert api.get(path).json() == {"data": [added]}
    logged = [each for each in api.get("/v1/audit").json()["data"] if "sign" in each["action"]]
    assert [(each["subject"], each["detail"]) for each in logged] == [
        (version.pin, added["fingerprint"])
    ]
    api.post("/v1/namespaces/default", json={"public": True}).raise_for_status()
    assert added["fingerprint"] in api.get("/ui/skills/default/greeter").text


def test_only_a_signature_of_this_version_is_kept(api, version):
    path = version_path(version, "signatures")
    replies = [sign(api, version, "other/greeter")]
    replies += [api.post(path, json={"signature": text}) for text in ("", "é\0", "A" * 9000)]
    assert [reply.status_code for reply in replies] == [400] * 4
    assert "another name" in replies[0].text
    assert api.get(path).json() == {"data": []}


def test_a_version_takes_no_more_signatures_than_clients_read(api, version):
    statuses = [sign(api, version).status_code for _ in range(wire.MAX_SIGNATURES + 1)]
    assert statuses == [200] * wire.MAX_SIGNATURES + [409]
