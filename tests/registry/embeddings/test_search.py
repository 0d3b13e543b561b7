"""Searches through a real server that has a model."""

import httpx
import pytest

from tests.registry.uploads import publish, skill_zip
from tests.support.embeddings import MINI_LM, wait_for_index
from tests.support.endpoint import as_json
from tests.support.registry import client_of, running_registry

pytestmark = pytest.mark.slow

SKILLS = {
    "dockerfile-slimming": "Reduces the size of Docker builds.",
    "sourdough": "Bakes bread from a starter.",
}


def fill(api):
    for name, description in SKILLS.items():
        publish(api, skill_zip(name, description=description, body=""))
    wait_for_index(str(api.base_url), up=1, indexed=len(SKILLS))


def found(api, query):
    reply = api.get("/v1/search", params={"q": query}).raise_for_status()
    return [skill["name"] for skill in reply.json()["data"]]


def test_a_real_model_finds_a_skill_that_shares_no_word(storage):
    with (
        running_registry(storage, env={"SKILLKIT_EMBEDDINGS": MINI_LM}) as registry,
        client_of(registry.url, registry.token) as api,
    ):
        fill(api)
        api.post("/v1/namespaces/default", json={"public": True}).raise_for_status()

        assert found(api, "my container image is too big") == ["dockerfile-slimming"]
        assert found(api, "parliamentary elections") == []
        page = httpx.get(registry.url, params={"q": "my container image is too big"}).text
        assert ("dockerfile-slimming" in page, "sourdough" in page) == (True, False)


def test_words_still_find_skills_while_the_model_fails(storage, model):
    with (
        running_registry(storage, env=model.env) as registry,
        client_of(registry.url, registry.token) as api,
    ):
        fill(api)
        model.fault = lambda texts: as_json({}, 503)

        assert found(api, "baking") == ["sourdough"]


def test_a_stranger_costs_no_call_to_the_model(storage, model):
    with (
        running_registry(storage, env=model.env) as registry,
        client_of(registry.url, registry.token) as api,
    ):
        fill(api)
        for path in ("/", "/v1/search"):
            httpx.get(registry.url + path, params={"q": "a stranger"})
        found(api, "a member")

    assert ("a member" in model.texts, "a stranger" in model.texts) == (True, False)
