import pytest

from skillkit import wire
from skillkit.client import lifecycle
from tests.client.helpers import upload

pytestmark = pytest.mark.slow


@pytest.fixture
def bob(team, client_for):
    team.namespace("default", require_review=True)
    return client_for(team.user("bob", {"default": "publisher"}))


def test_the_newest_of_a_batch_ends_as_the_default_in_any_order(root, bob):
    versions = [upload(root, body=body).version for body in "ABC"]

    decisions = lifecycle.decide(bob, "approve", [versions[2], versions[0], versions[1]])
    assert [each.version.version for each in decisions] == ["3", "1", "2"]
    assert bob.resolve(["greeter"])[0].version == "3"


def test_a_refusal_stops_no_other_version_and_leaves_nothing_half_done(root, bob, team):
    own = upload(bob, "own").version
    foreign = upload(root, "foreign", namespace="vault").version
    rejected = lifecycle.reject(root, upload(root, "rejected").version, "")
    lifecycle.approve(bob, upload(root).version)
    unproven = upload(root, body="Unproven.").version
    fine = upload(root, body="Fine.", default=False).version
    team.admin("POST", "/v1/namespaces/default", require_eval=True)

    decisions = lifecycle.decide(bob, "approve", [own, foreign, rejected, unproven, fine])
    codes = [each.error and each.error.code for each in decisions]
    assert codes == ["forbidden", "not_found", "conflict", "conflict", None]
    assert {each.id for each in lifecycle.review_queue(bob, None)} == {own.id, unproven.id}


def test_the_queue_can_be_narrowed_to_a_commit(root, bob):
    upload(root, "by-hand")
    for name, commit in [("first", "abcdef01"), ("second", "12345678")]:
        upload(root, name, origin=wire.Origin(commit=commit))

    assert [each.name for each in lifecycle.review_queue(bob, None, commit="ABCD")] == ["first"]
    assert lifecycle.review_queue(bob, None, commit="%") == []
