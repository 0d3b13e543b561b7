import json

from skillkit.bundle import read_folder
from skillkit.client.registry import connect
from tests.client.helpers import publish, zipped
from tests.support.skills import make_skill


def listed():
    with connect() as client:
        return {f"{skill.namespace}/{skill.name}": skill for skill in client.skills()}


def test_publishes_folders_and_zips_once(tmp_path, skillkit, registry):
    folder = make_skill(tmp_path / "skills/deep", version="1.2")
    (tmp_path / "other.zip").write_bytes(zipped(make_skill(tmp_path, "other")))
    command = ["publish", "skills", "other.zip", folder, "--namespace", "team"]

    greeter, other = skillkit.json(*command, "--json")["published"]

    assert greeter == {
        "id": listed()["team/greeter"].id,
        "namespace": "team",
        "name": "greeter",
        "version": "1",
        "label": "1.2.0",
        "digest": read_folder(folder).digest,
        "created": True,
    }
    assert other["name"] == "other"
    assert skillkit(*command).stdout.startswith("Unchanged team/greeter@1 (1.2.0, default)")


def test_no_default_leaves_the_default(tmp_path, skillkit, registry):
    publish(make_skill(tmp_path))

    done = skillkit("publish", make_skill(tmp_path, body="Wave."), "--no-default")

    assert "Published default/greeter@2 (the default is still @1)" in done.stdout


def test_reports_every_error_and_uploads_nothing(tmp_path, skillkit, registry):
    make_skill(tmp_path / "skills", "a-good-one")
    make_skill(tmp_path / "skills", "broken", description="Use when: asked")
    make_skill(tmp_path / "skills/x", "twin")
    make_skill(tmp_path / "skills/y", "twin", body="Wave.")
    (tmp_path / "empty").mkdir()

    errors = skillkit("publish", "skills", "absent", "empty", code=1).stderr

    assert "skills/broken/SKILL.md:3: error[unquoted-colon]" in errors
    assert "skills/x/twin and skills/y/twin differ" in errors
    assert "absent does not exist" in errors
    assert "empty/SKILL.md: error[missing-skill-file]" in errors
    assert listed() == {}


def test_a_taken_label_fails_that_skill_alone(tmp_path, skillkit, registry):
    publish(make_skill(tmp_path, version="1.0.0"))
    changed = make_skill(tmp_path, version="1.0.0", body="Wave.")

    done = skillkit("publish", changed, make_skill(tmp_path, "other"), "--json", code=1)

    assert "greeter@1.0.0 was already published" in done.stderr
    assert [each["name"] for each in json.loads(done.stdout)["published"]] == ["other"]
