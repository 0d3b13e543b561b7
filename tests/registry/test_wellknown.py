"""The discovery index, read as its specification tells a client to."""

import hashlib
import io

import pytest

from skillkit.bundle import read_zip
from skillkit_registry.api.wellknown import write_flat_zip
from tests.registry.uploads import problem, publish, skill_zip, unzip, zip_of
from tests.support.skills import DESCRIPTION, skill_md
from tests.support.team import Team

BASE = "/open/.well-known/agent-skills"
INDEX = f"{BASE}/index.json"


@pytest.fixture
def team(registry):
    with Team(registry) as team:
        team.namespace("open", public=True)
        yield team


def listed(team, token=None):
    reply = team.send(token, "GET", INDEX).raise_for_status()
    return [entry["url"] for entry in reply.json()["skills"]]


def test_an_archive_has_skill_md_at_its_top_and_the_digest_of_its_bytes(team, api):
    files = {"SKILL.md": skill_md().encode(), "notes/café.bin": bytes(range(256)) * 2000}
    publish(api, zip_of({f"greeter/{path}": files[path] for path in files}), namespace="open")

    index = team.http.get(INDEX)
    [entry] = index.json()["skills"]
    archive = team.http.get(index.url.join(entry["url"]))

    assert index.json()["$schema"] == "https://schemas.agentskills.io/discovery/0.2.0/schema.json"
    assert (entry["name"], entry["type"]) == ("greeter", "archive")
    assert entry["description"] == DESCRIPTION
    assert entry["digest"] == f"sha256:{hashlib.sha256(archive.content).hexdigest()}"
    assert unzip(archive.content) == {path: (data, False) for path, data in files.items()}
    assert team.http.get(INDEX).content == index.content  # Now from the stored hash.
    for reply, kind in [(index, "application/json"), (archive, "application/zip")]:
        head = team.http.head(reply.url)
        assert head.headers["content-type"] == reply.headers["content-type"] == kind
        assert head.headers["content-length"] == str(len(reply.content))


def test_the_archives_bytes_never_change(tmp_path):
    """Registries keep these hashes, and their replicas may run different Pythons."""
    path = tmp_path / "skill.zip"
    path.write_bytes(zip_of({"a/SKILL.md": "---\nname: a\n---\n", "a/é/b": "b"}))
    with path.open("rb") as file:
        write_flat_zip(read_zip(file), flat := io.BytesIO())

    sha256 = hashlib.sha256(flat.getvalue()).hexdigest()
    assert sha256 == "0a4873339c1abde1b1e3eaac70cb8de7c808a0fa3ed4f934c6a32f3be908a487"


def test_the_index_follows_the_default_and_earlier_urls_still_work(team, api):
    assert listed(team) == []
    skill = publish(api, skill_zip(), namespace="open").skill
    publish(api, skill_zip("other"))
    held = {"if-none-match": team.http.get(INDEX).headers["etag"]}
    assert team.http.get(INDEX, headers=held).status_code == 304

    publish(api, skill_zip(body="Wave.\n"), namespace="open")
    assert team.http.get(INDEX, headers=held).status_code == 200
    assert listed(team) == ["greeter/2.zip"]
    assert team.http.get(f"{BASE}/greeter/1.zip").status_code == 200

    team.admin("POST", f"/v1/skills/{skill.id}", default_version="1")
    assert listed(team) == ["greeter/1.zip"]
    team.admin("DELETE", f"/v1/skills/{skill.id}")
    assert listed(team) == []


@pytest.mark.parametrize(("action", "status"), [("yank", 200), ("quarantine", 403)])
def test_a_withdrawn_version_leaves_the_index(team, api, action, status):
    skill = publish(api, skill_zip(), namespace="open").skill
    path = f"/v1/skills/{skill.id}/versions/1/{action}"

    team.admin("PUT", path, reason="It is rude.")
    assert listed(team) == []
    for token in (None, team.registry.token):
        assert team.send(token, "GET", f"{BASE}/greeter/1.zip").status_code == status

    team.admin("DELETE", path)
    assert listed(team) == ["greeter/1.zip"]


def test_lost_files_cost_the_index_only_their_own_skill(team, api, registry):
    publish(api, skill_zip(), namespace="open")
    registry.store.blobs.delete(publish(api, skill_zip("lost"), namespace="open").version.digest)

    assert listed(team) == ["greeter/1.zip"]


def test_a_pending_version_is_not_offered_even_to_its_publisher(team, api, registry):
    team.admin("POST", "/v1/namespaces/open", require_review=True)
    publish(api, skill_zip(), namespace="open")

    assert listed(team) == listed(team, registry.token) == []
    assert team.http.get(f"{BASE}/greeter/1.zip").status_code == 401
    problem(api.get(f"{BASE}/greeter/1.zip"), 403, "blocked")


@pytest.mark.parametrize("file", ["index.json", "greeter/1.zip"])
def test_a_private_namespace_looks_like_a_missing_one(team, api, file):
    outsider = team.user("eve")
    path = f"/closed/.well-known/agent-skills/{file}"

    def replies():
        both = (team.send(token, "GET", path) for token in (None, outsider))
        return [(reply.status_code, reply.text) for reply in both]

    missing = replies()
    publish(api, skill_zip(), namespace="closed")

    assert replies() == missing
    assert [status for status, _ in missing] == [401, 404]
    assert team.send(team.user("rae", {"closed": "reader"}), "GET", path).status_code == 200


@pytest.mark.parametrize("name", ["ui", "v1", "anthropic", "static", "healthz"])
def test_a_namespace_may_be_named_like_a_route(team, api, name):
    publish(api, skill_zip(), namespace=team.namespace(name, public=True))

    index = team.http.get(f"/{name}/.well-known/agent-skills/index.json")
    archive = team.http.get(index.url.join(index.json()["skills"][0]["url"]))

    assert list(unzip(archive.content)) == ["SKILL.md"]


def test_a_name_in_another_script_is_listed_in_ascii_and_downloads(api):
    version = publish(api, skill_zip("周报")).version
    folder = "/default/.well-known/agent-skills"

    [entry] = api.get(f"{folder}/index.json").json()["skills"]
    assert (entry["name"] + entry["url"]).isascii()
    for path in (f"{folder}/{entry['url']}", f"/v1/blobs/{version.digest}"):
        assert api.get(path).headers["content-disposition"].endswith("%E5%91%A8%E6%8A%A5-1.zip")
