"""A download that is answered from memory obeys every change at once."""

import time

import pytest

from skillkit_registry.store import schema
from tests.registry.uploads import publish, skill_zip, unzip
from tests.support.team import Team


@pytest.fixture
def team(registry):
    with Team(registry) as team:
        team.namespace("ours")
        yield team


@pytest.fixture
def token(team):
    return team.user("ada", {"ours": "reader"})


@pytest.fixture
def path(api, team):
    return f"/v1/skills/{publish(api, skill_zip(), namespace='ours').skill.id}/content"


def repeated(team, token, path):
    first, again = (team.send(token, "GET", path) for _ in range(2))
    assert (first.status_code, again.status_code) == (200, 200)
    assert (again.content, again.headers["etag"]) == (first.content, first.headers["etag"])
    assert again.headers["x-request-id"].isalnum()  # One, not also that of the first.
    return again


def test_it_goes_to_nobody_else(team, token, path):
    outsider = team.user("eve")
    held = {"if-none-match": repeated(team, token, path).headers["etag"]}
    assert team.send(token, "GET", path, headers=held).status_code == 304
    assert team.send(None, "GET", path, headers={"x-api-key": token}).status_code == 200
    assert team.send(outsider, "GET", path).status_code == 404
    assert team.send(None, "GET", path).status_code == 401


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (schema.members.delete(), 404),
        (schema.tokens.update().where(schema.tokens.c.name == "test").values(revoked_at=1), 401),
    ],
    ids=["membership", "token"],
)
def test_a_change_by_another_process_holds_at_once(team, token, path, change, status):
    repeated(team, token, path)
    with team.registry.store.database.write() as connection:
        connection.execute(change)
    assert team.send(token, "GET", path).status_code == status


def test_a_new_default_is_served_at_once(api, team, token, path):
    repeated(team, token, path)
    publish(api, skill_zip(body="Wave.\n"), namespace="ours")
    text, _ = unzip(team.send(token, "GET", path).content)["greeter/SKILL.md"]
    assert text.endswith(b"Wave.\n")


def test_a_token_expires_although_nothing_was_written(team, token, path):
    brief = team.token("ada", expires_in=2)
    while time.time() < brief["expires_at"]:
        team.send(brief["secret"], "GET", path)
        time.sleep(0.1)
    assert team.send(brief["secret"], "GET", path).status_code == 401
