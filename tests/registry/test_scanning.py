import pytest

from tests.registry.uploads import problem, publish, skill_zip, zip_of
from tests.support.leaks import as_tags, github_token
from tests.support.skills import skill_md


@pytest.mark.parametrize("route", ["/v1/publish", "/v1/skills", "/v1/skills/{id}/versions"])
@pytest.mark.parametrize("zipped", [True, False])
def test_every_route_refuses_secrets_and_hidden_text(api, route, zipped):
    skill = publish(api, skill_zip()).skill
    files = {"SKILL.md": skill_md(body=as_tags("wave")), "a.txt": " " * 600_000 + github_token()}
    parts = {"skill.zip": zip_of(files)} if zipped else files

    reply = api.post(route.format(id=skill.id), files=[("files", part) for part in parts.items()])

    message = problem(reply, 400, "invalid_skill").message
    assert "SKILL.md:5: error[hidden-text]" in message
    assert "a.txt:1: error[secret]" in message
    assert github_token() not in reply.text
    assert len(api.get(f"/v1/skills/{skill.id}/versions").json()["data"]) == 1


def test_the_bundles_waivers_are_honoured(api):
    waiver = '[[waiver]]\nrule = "secret"\nfile = "a.txt"\nreason = "Revoked."\n'
    files = {"SKILL.md": skill_md(), "a.txt": github_token(), ".skillwaivers.toml": waiver}

    assert publish(api, zip_of(files)).created
