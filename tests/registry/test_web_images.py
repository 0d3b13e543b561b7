"""Who gets a skill's images, and what they cost."""

import pytest

from skillkit.client import usage
from tests.registry.test_usage import browsing_as
from tests.registry.uploads import publish, zip_of
from tests.support.skills import skill_md

IMAGES = "/ui/skills/default/greeter/images"


@pytest.fixture
def version(api):
    files = {"SKILL.md": skill_md(), "a.svg": "<svg/>", "b.JPG": "photo", "page.html": "<p>"}
    return publish(api, zip_of({f"greeter/{path}": it for path, it in files.items()})).version


@pytest.fixture
def get(registry, team, version):
    token = team.user("ada", {"default": "reader"})
    cookie = browsing_as(registry, token)
    return lambda path, **more: team.send(token, "GET", f"{IMAGES}/{path}", headers=cookie | more)


def test_only_images_are_sent_and_none_as_a_page(get):
    headers = get("a.svg").headers
    assert headers["content-type"] == "image/svg+xml"
    assert headers["x-content-type-options"] == "nosniff"
    assert headers["content-disposition"].startswith("attachment")
    assert headers["content-security-policy"].endswith("; sandbox")
    assert [get(path).status_code for path in ("page.html", "SKILL.md", "c.png")] == [404] * 3


def test_images_share_one_read_of_the_archive_and_are_not_usage(get, registry, root, version):
    assert get("a.svg").content == b"<svg/>"
    registry.store.blobs.delete(version.digest)
    assert get("b.JPG").content == b"photo"
    assert list(usage.fetchers(root, "default/greeter")) == []


def test_no_cache_outlasts_a_quarantine(get, team, version):
    reply = get("a.svg")
    assert reply.headers["cache-control"] == "private, no-cache"
    held = {"if-none-match": reply.headers["etag"]}
    assert get("a.svg", **held).status_code == 304
    team.admin("PUT", f"/v1/skills/{version.skill_id}/versions/1/quarantine", reason="Leaks")
    assert get("a.svg", **held).status_code == get("a.svg").status_code == 403
