"""The unmodified `anthropic` SDK, with only `base_url` changed."""

from datetime import UTC, datetime

import anthropic
import pytest
from anthropic.lib import files_from_dir

from tests.registry.uploads import publish, skill_zip, unzip
from tests.support.skills import DESCRIPTION, make_skill, skill_md, tree


@pytest.fixture(scope="module")
def sdk(registry_server):
    with anthropic.Anthropic(
        base_url=f"{registry_server.url}/anthropic",
        api_key=registry_server.token,
        max_retries=0,
        _strict_response_validation=True,  # Or a missing field would pass as None.
    ) as client:
        yield client


@pytest.fixture
def client(registry, sdk):
    return sdk


def files(name="greeter", **fields):
    return [(f"{name}/SKILL.md", skill_md(name, **fields).encode())]


def download(client, skill, version):
    return unzip(client.beta.skills.versions.download(version, skill_id=skill.id).read())


def test_a_folder_comes_back_as_it_was_sent(client, tmp_path):
    folder = make_skill(tmp_path, files={"run.sh": "#!/bin/sh\n", "notes/café.md": "Hi\r\n"})

    skill = client.skills.create(files=files_from_dir(folder), display_name="Not kept")

    assert (skill.display_name, skill.source.type) == ("greeter", "custom")
    assert skill.created_at.tzinfo is not None
    assert client.skills.retrieve(skill.id) == skill
    sent = {f"greeter/{path}": file for path, file in tree(folder).items()}
    assert download(client, skill, skill.latest_version_id) == sent


@pytest.mark.parametrize("beta", [False, True])
def test_versions_are_added_read_and_deleted(client, beta):
    skills = client.beta.skills if beta else client.skills
    skill = skills.create(files=[("greeter.zip", skill_zip())])
    second = skills.versions.create(skill.id, files=files(body="Wave.\n"))

    assert (second.skill_id, second.name, second.description) == (skill.id, "greeter", DESCRIPTION)
    now = skills.retrieve(skill.id)
    assert (now.latest_version_id, now.updated_at) == (second.id, second.created_at)
    for name in (second.id, "latest", "2"):
        assert skills.versions.retrieve(name, skill_id=skill.id) == second
    listed = [version.id for version in skills.versions.list(skill.id, limit=1)]
    assert listed == [second.id, skill.latest_version_id]

    deleted = skills.versions.delete(skill.latest_version_id, skill_id=skill.id)
    assert deleted.skill_version_id == deleted.id == skill.latest_version_id
    with pytest.raises(anthropic.NotFoundError):
        skills.versions.retrieve(deleted.id, skill_id=skill.id)
    assert skills.delete(skill.id).skill_id == skill.id
    assert list(skills.list()) == []


def test_versions_can_be_deleted_from_the_newest_down(client, api):
    skill = client.skills.create(files=files())
    for body in ("Wave.\n", "Bow.\n"):
        client.skills.versions.create(skill.id, files=files(body=body))

    for left in ("2", "1"):
        client.skills.versions.delete("latest", skill_id=skill.id)
        assert api.get(f"/v1/skills/{skill.id}").json()["default_version"] == left
    client.skills.versions.delete("latest", skill_id=skill.id)

    assert list(client.skills.list()) == []


def test_lists_are_paged_and_filtered_by_source(client):
    made = [client.skills.create(files=files(name)) for name in ("one", "two", "three")]

    assert len(client.skills.list(limit=2).data) == 2
    assert list(client.skills.list(limit=2, source="custom")) == made[::-1]
    assert client.skills.list(limit=3).next_page is None
    assert list(client.skills.list(source="anthropic")) == []


def test_both_apis_see_the_same_skill(client, api):
    published = publish(api, skill_zip())
    skill = client.skills.retrieve(published.skill.id)
    assert skill.latest_version_id == published.version.id
    assert skill.created_at == datetime.fromtimestamp(published.skill.created_at, UTC)

    client.skills.versions.create(skill.id, files=files(version="1.0.0"))
    client.skills.versions.create(skill.id, files=files(version="2.0.0-rc.1"))

    assert api.get(f"/v1/skills/{skill.id}").json()["default_version"] == "2"


def test_a_version_id_counts_only_under_its_own_skill(client):
    one, two = (client.skills.create(files=files(name)) for name in ("one", "two"))

    with pytest.raises(anthropic.NotFoundError):
        client.skills.versions.delete(two.latest_version_id, skill_id=one.id)


def test_a_workspace_is_a_namespace_and_a_scoped_token_implies_its_own(client, team):
    team.user("ada", {team.namespace("docs"): "publisher"})
    token = team.token("ada", namespace="docs", role="publisher")
    scoped = client.with_options(api_key=token["secret"])
    client.skills.create(files=files("elsewhere"))

    named = client.skills.create(files=files("named"), workspace_id="docs")
    implied = scoped.skills.create(files=files("implied"))

    assert list(client.skills.list(workspace_id="docs")) == [implied, named]
    assert list(scoped.skills.list()) == [implied, named]
    with pytest.raises(anthropic.NotFoundError, match="no namespace 'dcos'"):
        client.skills.list(workspace_id="dcos")


def test_a_version_under_review_is_hidden_from_readers_and_not_served(client, team):
    team.namespace("docs")
    reader = client.with_options(api_key=team.user("rae", {"docs": "reader"}))
    skill = client.skills.create(files=files(), workspace_id="docs")
    team.admin("POST", "/v1/namespaces/docs", require_review=True)

    pending = client.skills.versions.create(skill.id, files=files(body="Wave.\n"))

    assert reader.skills.retrieve(skill.id) == skill
    with pytest.raises(anthropic.NotFoundError):
        reader.skills.versions.retrieve(pending.id, skill_id=skill.id)
    with pytest.raises(anthropic.PermissionDeniedError):
        download(client, skill, pending.id)


def test_failures_have_anthropics_shape_and_keep_the_hint(client, team):
    skill = client.skills.create(files=files())
    reader = client.with_options(api_key=team.user("rae", {"default": "reader"}))
    stranger = client.with_options(api_key="wrong")
    failures = [
        (400, "invalid_request_error", lambda: client.skills.list(limit=0)),
        (400, "invalid_request_error", lambda: client.skills.list(page="nonsense")),
        (400, "invalid_request_error", lambda: client.skills.create(files=[("a/b.md", b"")])),
        (401, "authentication_error", stranger.skills.list),
        (403, "permission_error", lambda: reader.skills.delete(skill.id)),
        (404, "not_found_error", lambda: client.skills.retrieve("skill_0")),
        (404, "not_found_error", client.models.list),
        (409, "conflict_error", lambda: client.skills.create(files=files(body="Wave.\n"))),
    ]
    for status, kind, call in failures:
        with pytest.raises(anthropic.APIStatusError) as raised:
            call()
        body = raised.value.body
        assert (raised.value.status_code, body["error"]["type"]) == (status, kind)
        assert body["type"] == "error"
        assert body["request_id"] == raised.value.response.headers["x-request-id"]
        assert len(body["error"]["message"].splitlines()) > 1


def test_the_beta_header_of_older_sdks_gives_their_shapes(client, team, registry):
    skill = client.skills.create(files=files())
    client.skills.versions.create(skill.id, files=files(body="Wave.\n"))
    headers = {"x-api-key": registry.token, "anthropic-beta": "other,skills-2025-10-02"}

    def send(method, path):
        url = f"/anthropic/v1/skills{path}?beta=true"
        return team.send(None, method, url, headers=headers).raise_for_status().json()

    [old] = send("GET", "")["data"]
    assert (old["display_title"], old["latest_version"]) == ("greeter", "2")
    assert old["source"] == "custom"
    first = send("GET", f"/{skill.id}/versions/1")
    assert (first["version"], first["directory"]) == ("1", "greeter")
    assert send("DELETE", f"/{skill.id}/versions/1")["id"] == "1"
