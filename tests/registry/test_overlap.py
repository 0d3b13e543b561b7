"""The skills that a registry names as doing the same job as another."""

import pytest
from playwright.sync_api import expect

from tests.registry.uploads import publish, skill_zip
from tests.support.accessibility import violations
from tests.support.browser import follow, sign_in
from tests.support.overlaps import ORIGINAL, REWORDED, UNRELATED


def add(api, name, description=ORIGINAL, namespace="default"):
    return publish(api, skill_zip(name, description=description), namespace=namespace).version


def overlaps(team, token, name="changelog", description=REWORDED):
    asked = [{"namespace": "default", "name": name, "description": description}]
    reply = team.send(token, "POST", "/v1/overlaps", json={"skills": asked})
    return reply.raise_for_status().json()["data"][0]


@pytest.mark.parametrize("others", [1, pytest.param(25, marks=pytest.mark.slow)])
def test_only_skills_that_the_caller_may_use_are_named(registry, api, team, others):
    add(api, "notes")
    add(api, "changelog")
    add(api, "private", namespace=team.namespace("vault"))
    add(api, "pending", namespace=team.namespace("checked", public=True, require_review=True))
    for state in ("yank", "quarantine"):
        path = f"/v1/skills/{add(api, state).skill_id}/versions/1/{state}"
        team.admin("PUT", path, reason="Broken.")
    team.admin("PUT", f"/v1/skills/{add(api, 'old').skill_id}/deprecation", reason="Old.")
    for number in range(others):  # With many, candidates come from the index.
        add(api, f"translator-{number}", UNRELATED)

    assert overlaps(team, team.user("ann", {"default": "reader"})) == ["default/notes"]
    assert sorted(overlaps(team, registry.token)) == ["default/notes", "vault/private"]


def test_the_closest_five_are_named(registry, api, team):
    for number in range(6):
        add(api, f"notes-{number}")
    add(api, "copy", REWORDED)

    found = overlaps(team, registry.token)

    assert (found[0], len(found)) == ("default/copy", 5)


def test_a_page_names_no_private_skill_and_a_deprecated_one_names_none(registry, api, team):
    version = add(api, "notes", namespace=team.namespace("open", public=True))
    add(api, "changelog", REWORDED, namespace="open")
    add(api, "private", namespace=team.namespace("vault"))

    text = team.send(None, "GET", "/ui/skills/open/notes").text
    assert "open/changelog" in text
    assert "vault" not in text

    team.admin("PUT", f"/v1/skills/{version.skill_id}/deprecation", reason="Old.")
    for name in ("notes", "changelog"):
        assert "same job" not in team.send(None, "GET", f"/ui/skills/open/{name}").text


@pytest.mark.slow
@pytest.mark.parametrize("path", ["/ui/review", "/ui/skills/checked/changelog"])
def test_review_and_a_skills_page_link_to_the_other_skill(page, registry, api, team, path):
    add(api, "notes")
    add(api, "changelog", REWORDED, namespace=team.namespace("checked", require_review=True))

    sign_in(page, registry.token, path)

    expect(page.get_by_role("note").filter(has_text="same job")).to_contain_text("deprecate one")
    assert violations(page) == []
    follow(page, "default/notes")
    expect(page).to_have_url(f"{registry.url}/ui/skills/default/notes")
