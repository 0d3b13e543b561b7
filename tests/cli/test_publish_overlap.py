"""`publish` and `review` name the skills that do the same job."""

import json

import pytest

from skillkit.client.overlaps import find_overlaps
from skillkit.client.registry import RegistryClient
from tests.client.conftest import impostor as impostor
from tests.client.helpers import publish
from tests.support.overlaps import ORIGINAL, REWORDED, UNRELATED
from tests.support.skills import make_skill
from tests.support.team import Team

slow = pytest.mark.slow


@slow
def test_publish_and_review_name_an_existing_skill(tmp_path, skillkit, registry):
    publish(make_skill(tmp_path, "notes", description=ORIGINAL))
    with Team(registry) as team:
        team.namespace("team", require_review=True)
    folder = make_skill(tmp_path, "changelog", description=REWORDED)
    command = ["publish", folder, "--namespace", "team", "--json"]

    for flags, key in ((["--dry-run"], "plan"), ([], "published")):
        done = skillkit(*command, *flags)
        assert json.loads(done.stdout)[key][0]["overlaps"] == ["default/notes"]
        assert "team/changelog seems to do the same job as default/notes" in done.stderr
        assert "skillkit deprecate" in done.stderr

    assert "same job" not in skillkit(*command).stderr
    assert "@1 seems to do the same job as default/notes" in skillkit("review", "list").stdout
    waiting = skillkit.json("review", "list", "--json")["versions"]
    assert waiting[0]["overlaps"] == ["default/notes"]


@slow
def test_the_skills_of_one_run_are_compared_as_they_will_be(tmp_path, skillkit, registry):
    make_skill(tmp_path / "skills", "notes", description=ORIGINAL)
    make_skill(tmp_path / "skills", "changelog", description=REWORDED)
    assert skillkit("publish", "skills").stderr.count("same job") == 1

    make_skill(tmp_path / "skills", "notes", description=UNRELATED)
    make_skill(tmp_path / "skills", "changelog", description=REWORDED, body="Better.")
    assert "same job" not in skillkit("publish", "skills").stderr


@pytest.mark.parametrize(
    ("status", "reply", "warnings"),
    [
        (404, {"error": {"message": "Not Found", "type": "error", "code": "unknown_route"}}, 0),
        (500, {}, 1),
        (200, {"data": []}, 1),
    ],
)
def test_an_older_or_failing_registry_names_none(impostor, caplog, status, reply, warnings):
    impostor.replies["/v1/overlaps"] = (status, json.dumps(reply).encode())

    with RegistryClient(impostor.url) as client:
        assert find_overlaps(client, [("team", "notes", ORIGINAL)]) == [[]]

    assert caplog.text.count("could not look") == warnings
