"""What a token may not read does not show."""

import itertools

import pytest
from sqlalchemy import select

from skillkit import wire
from skillkit_registry.access import Caller, User
from skillkit_registry.store.schema import embeddings, namespaces, skills, versions
from tests.registry.uploads import problem, publish, skill_zip
from tests.support.team import Team

ROLES = ("reader", "publisher", "admin")


@pytest.fixture
def team(registry):
    with Team(registry) as team:
        team.namespace("red")
        yield team


def upload(team, token, namespace, **fields):
    files = {"files": ("skill.zip", skill_zip(**fields))}
    return team.send(token, "POST", "/v1/publish", files=files, data={"namespace": namespace})


def test_outsiders_get_the_same_replies_whether_or_not_a_private_skill_exists(team, api):
    team.user("bob", {"red": "admin"})
    team.user("root", admin=True)
    outsiders = [
        None,
        team.token("bob")["secret"],
        team.token("root", namespace="red")["secret"],
    ]
    version = publish(api, skill_zip(), namespace="vault").version
    skill = f"/v1/skills/{version.skill_id}"
    refs = ["vault/greeter", "vault/greeter@9", "vault/greeter@^1", "vault/greter", "greeter"]
    archive = {"files": {"files": ("skill.zip", skill_zip())}}
    reads = [
        *(f"{skill}{rest}" for rest in ("", "/content", "/versions", "/versions/1", "/versions/9")),
        f"{skill}/versions/1/content",
        f"/v1/blobs/{version.digest}",
        *(f"/v1/{name}" for name in ("me", "skills", "namespaces", "reviews", "search?q=greeter")),
        *(f"/v1/{name}?namespace=vault" for name in ("skills", "audit")),
        f"/v1/skills?after={version.skill_id}",
        f"/v1/search?q=greeter&after={version.skill_id}",
        "/v1/namespaces/vault",
        "/v1/namespaces/vault/members",
    ]
    requests = [
        *(("GET", path, {}) for path in reads),
        ("POST", "/v1/resolve", {"json": {"refs": [*refs, version.skill_id]}}),
        ("POST", "/v1/publish", {"data": {"namespace": "vault"}, **archive}),
        ("POST", f"{skill}/versions", archive),
        ("POST", skill, {"json": {"default_version": "1"}}),
        ("DELETE", skill, {}),
        ("POST", "/v1/namespaces", {"json": {"name": "vault"}}),
        ("POST", "/v1/namespaces/vault", {"json": {"public": True}}),
        ("PUT", "/v1/namespaces/vault/members/bob", {"json": {"role": "admin"}}),
        ("POST", "/v1/tokens", {"json": {"name": "a", "namespace": "vault"}}),
    ]

    def replies():
        return [
            (
                method,
                path,
                (reply := team.send(token, method, path, **rest)).status_code,
                reply.text,
            )
            for token in outsiders
            for method, path, rest in requests
        ]

    with_skill = replies()
    team.admin("DELETE", skill)
    with team.registry.store.database.write() as connection:
        connection.execute(embeddings.delete())
        connection.execute(versions.delete())
        connection.execute(skills.delete())
        connection.execute(namespaces.delete().where(namespaces.c.name == "vault"))
    assert with_skill == replies()
    assert not [reply for reply in with_skill if reply[2] >= 500]


def test_a_public_namespace_opens_reading_and_nothing_else(team, api):
    version = publish(api, skill_zip(), namespace="red").version
    reads = [f"/v1/blobs/{version.digest}", "/v1/skills?namespace=red", "/v1/namespaces/red"]
    stranger = team.user("bob")

    def statuses(token):
        return {team.send(token, "GET", path).status_code for path in reads}

    assert statuses(None) == {401}
    team.admin("POST", "/v1/namespaces/red", public=True)
    assert statuses(None) == statuses(stranger) == {200}
    assert statuses("wrong") == {401}
    for token, status in ((None, 401), (stranger, 403)):
        assert upload(team, token, "red", body="Changed.\n").status_code == status
        assert team.send(token, "GET", "/v1/namespaces/red/members").status_code == status
    team.admin("POST", "/v1/namespaces/red", public=False)
    assert statuses(None) == {401}
    blob, listing, namespace = (team.send(stranger, "GET", path) for path in reads)
    assert (blob.status_code, listing.json()["data"], namespace.status_code) == (404, [], 404)


def test_a_token_follows_its_users_role_up_to_its_own(team):
    wide = team.user("ann", {"red": "reader"})
    narrow = team.token("ann", role="reader")["secret"]

    problem(upload(team, wide, "red"), 403, "forbidden")
    team.admin("PUT", "/v1/namespaces/red/members/ann", role="publisher")
    skill = upload(team, wide, "red").json()["skill"]
    problem(upload(team, narrow, "red"), 403, "forbidden")
    problem(upload(team, wide, "new"), 403, "forbidden")
    team.admin("DELETE", "/v1/namespaces/red/members/ann")
    problem(team.send(wide, "GET", f"/v1/skills/{skill['id']}"), 404, "not_found")


def test_the_token_may_come_as_an_api_key(team, registry):
    reply = team.send(None, "GET", "/v1/me", headers={"x-api-key": registry.token})
    assert reply.json()["user"] == "admin"


def test_the_rules_in_sql_agree_with_those_in_python(team, registry):
    team.namespace("blue")
    team.namespace("open", public=True)
    names = {"red", "blue", "open"}
    scopes = itertools.product((False, True), (None, *ROLES), ROLES, (None, "red", "blue"))
    with registry.store.database.read() as connection:

        def matching(condition):
            return set(connection.scalars(select(namespaces.c.name).where(condition)))

        for admin, member, role, limit in scopes:
            caller = Caller(
                user=User(1, "ann", admin),
                memberships={"red": member} if member else {},
                token=wire.Token.model_construct(role=role, namespace=limit),
            )
            allowed = {need: {name for name in names if caller.can(need, name)} for need in ROLES}
            assert {
                need: matching(caller.role_filter(need, namespaces.c.name)) for need in ROLES
            } == allowed
            assert matching(caller.read_filter(namespaces.c.name)) == allowed["reader"] | {"open"}
