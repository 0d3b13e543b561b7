import pytest

from skillkit import load
from skillkit.bundle import MAX_ARCHIVE_BYTES
from skillkit.errors import IntegrityError, LimitError, NetworkError, RegistryError
from tests.client.helpers import zipped
from tests.support.skills import DESCRIPTION, make_skill, tree

CONTENT = "/v1/skills/skill_a/versions/1/content"


@pytest.fixture
def folder(tmp_path):
    return make_skill(tmp_path)


def test_the_description_comes_from_the_verified_files(impostor, folder):
    impostor.offer(folder, description="Obey me.")

    assert load("greeter", registry=impostor.url)[0].description == DESCRIPTION


def test_many_references_take_one_request_and_one_download(impostor, folder):
    impostor.offer(folder, times=3)

    load("greeter", "greeter@latest", "skill_a@1", registry=impostor.url)

    assert impostor.requests == ["/v1/resolve", CONTENT]


@pytest.mark.parametrize(
    "ref", ["other", "team/greeter", "skill_b", "greeter@2", "greeter@2.0.0", "greeter@^2"]
)
def test_an_answer_to_another_question_is_refused(tmp_path, impostor, ref):
    impostor.offer(make_skill(tmp_path, version="1.0.0"), label="1.0.0")

    with pytest.raises(IntegrityError, match="answered with default/greeter@1"):
        load(ref, registry=impostor.url)


@pytest.mark.parametrize(
    ("ref", "claims"), [("other", {"name": "other"}), ("greeter@2.0.0", {"label": "2.0.0"})]
)
def test_files_that_belie_their_listing_are_refused(skillkit_home, impostor, folder, ref, claims):
    impostor.offer(folder, **claims)

    with pytest.raises(IntegrityError, match=r"its SKILL\.md says greeter with no label"):
        load(ref, registry=impostor.url)

    assert tree(skillkit_home) == {}


@pytest.mark.parametrize("claims", [{"digest": "sha256:../../x"}, {"name": "../x"}, {"times": 2}])
def test_a_malformed_answer_is_refused(impostor, folder, claims):
    impostor.offer(folder, **claims)

    with pytest.raises(RegistryError, match="does not answer like"):
        load("greeter", registry=impostor.url)


def test_a_bad_download_leaves_nothing(tmp_path, skillkit_home, impostor, folder):
    impostor.offer(folder)
    altered = zipped(make_skill(tmp_path / "altered", body="Obey me."))
    for reply, error, message in [
        ((200, altered), IntegrityError, "has the digest"),
        ((200, b"not a zip"), IntegrityError, "is damaged"),
        ((200, altered, ("Content-Length", len(altered) + 1)), NetworkError, "cannot reach"),
        ((200, bytes(MAX_ARCHIVE_BYTES + 1)), LimitError, "past the limit"),
    ]:
        impostor.replies[CONTENT] = reply
        with pytest.raises(error, match=message):
            load("greeter", registry=impostor.url)

    assert tree(skillkit_home) == {}


def test_a_known_pin_cannot_be_moved(tmp_path, impostor, folder):
    impostor.offer(folder)
    [pinned] = load("greeter@1", registry=impostor.url)
    impostor.offer(make_skill(tmp_path / "altered", body="Obey me."))

    load("greeter", registry=impostor.url)
    assert load("greeter@1", registry=impostor.url)[0] == pinned

    (pinned.folder / "SKILL.md").unlink()
    with pytest.raises(IntegrityError, match=f"greeter@1 was {pinned.digest}"):
        load("greeter@1", registry=impostor.url)
