import json

import pytest

from skillkit.bundle import read_folder
from skillkit.client.registry import connect
from tests.client.conftest import impostor as impostor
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
        "review": "approved",
        "id": listed()["team/greeter"].id,
        "namespace": "team",
        "name": "greeter",
        "version": "1",
        "label": "1.2.0",
        "digest": read_folder(folder).digest,
        "created": True,
        "restored": False,
        "origin": None,
        "notes": None,
        "overlaps": ["team/other"],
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
    assert "--skip-invalid" in errors
    assert listed() == {}


def test_json_says_which_checks_failed(tmp_path, skillkit, registry):
    make_skill(tmp_path / "skills", "broken", description="Use when: asked")
    make_skill(tmp_path / "skills/x", "twin")
    make_skill(tmp_path / "skills/y", "twin", body="Wave.")

    report = json.loads(skillkit("publish", "skills", "absent", "--json", code=1).stdout)

    assert report["published"] == []
    broken, twin, absent = report["failed"]
    assert (broken["path"], broken["name"], broken["error"]) == ("skills/broken", "broken", None)
    assert [(each["rule"], each["line"]) for each in broken["findings"]] == [("unquoted-colon", 3)]
    assert "both are named twin" in twin["error"]
    assert absent["name"] is None
    assert "absent does not exist" in absent["error"]


def test_a_taken_label_fails_that_skill_alone(tmp_path, skillkit, registry):
    publish(make_skill(tmp_path, version="1.0.0"))
    changed = make_skill(tmp_path, version="1.0.0", body="Wave.")

    done = skillkit("publish", changed, make_skill(tmp_path, "other"), "--json", code=1)

    assert "greeter@1.0.0 was already published" in done.stderr
    report = json.loads(done.stdout)
    assert [each["name"] for each in report["published"]] == ["other"]
    (failed,) = report["failed"]
    assert "greeter@1.0.0 was already published" in failed["error"]


def test_secrets_and_hidden_text_stop_every_upload(tmp_path, skillkit, registry):
    secret = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hJ2kL4"
    make_skill(tmp_path, "a-good-one")
    make_skill(tmp_path, "leaky", files={"settings.py": f'TOKEN = "{secret}"\n'})
    make_skill(tmp_path, "sly", body="Hello." + "".join(chr(0xE0000 + ord(c)) for c in "obey"))

    errors = skillkit("publish", ".", code=1).stderr

    assert "errors in 2 of 3 skills" in errors
    assert secret not in errors
    assert listed() == {}


def test_a_dry_run_foretells_the_real_one(tmp_path, skillkit, registry):
    publish(make_skill(tmp_path, "changed"))
    make_skill(tmp_path, "changed", body="Wave.")
    publish(make_skill(tmp_path, "clash", version="1.0.0"))
    make_skill(tmp_path, "clash", version="1.0.0", body="Wave.")
    make_skill(tmp_path, "fresh")
    publish(make_skill(tmp_path, "preview", version="1.0.0"))
    make_skill(tmp_path, "preview", version="2.0.0-rc.1")
    for body in ("One.", "Two."):
        publish(make_skill(tmp_path, "reverted", body=body))
    make_skill(tmp_path, "reverted", body="One.")
    before = listed()

    assert skillkit("publish", ".", "--dry-run", code=1).stdout.splitlines() == [
        "New version: default/changed (becomes the default)",
        "Label conflict: default/clash@1 (1.0.0, the default stays @1)",
        "New skill: default/fresh (becomes the default)",
        "New version: default/preview (2.0.0-rc.1, the default stays @1)",
        "Restore: default/reverted@1 (becomes the default again, in place of @2)",
    ]
    assert listed() == before

    done = skillkit("publish", ".", code=1)
    assert "3 published, 1 restored, 0 unchanged, 1 not published: clash" in done.stderr
    assert "Restored default/reverted@1 (the default again)" in done.stdout
    defaults = {skill.name: int(skill.default_version) for skill in listed().values()}
    assert defaults == {"changed": 2, "clash": 1, "fresh": 1, "preview": 1, "reverted": 1}


def test_an_unchanged_skill_costs_one_request_and_no_upload(tmp_path, skillkit, impostor):
    folder = make_skill(tmp_path)
    impostor.offer(folder, times=2)

    done = skillkit("publish", folder, "--registry", impostor.url)

    assert done.stdout.startswith("Unchanged default/greeter@1")
    assert len(impostor.requests) == 1


def test_a_failure_part_way_says_what_is_left(tmp_path, skillkit, impostor):
    impostor.offer(make_skill(tmp_path), times=2)
    make_skill(tmp_path, "other")
    make_skill(tmp_path, "untried")
    resolved = json.loads(impostor.replies["/v1/resolve"][1])["data"]
    resolved += [{"ref": "other"}] * 2 + [{"ref": "untried"}] * 2
    impostor.replies["/v1/resolve"] = (200, json.dumps({"data": resolved}).encode())
    impostor.replies["/v1/publish"] = (503, b"")

    done = skillkit("publish", ".", "--json", "--registry", impostor.url, code=1)

    report = json.loads(done.stdout)
    assert [each["name"] for each in report["published"]] == ["greeter"]
    other, untried = report["failed"]
    assert (other["path"], other["name"]) == ("other", "other")
    assert "503" in other["error"]
    assert other["error"] in done.stderr
    assert untried == {"path": "untried", "name": "untried", "findings": [], "error": None}
    assert "2 not published: other, untried" in done.stderr


def test_warns_when_a_lower_version_becomes_the_default(tmp_path, skillkit, registry):
    publish(make_skill(tmp_path, version="2.0.0"))
    folder = make_skill(tmp_path, version="1.4.1")

    assert "replaces the higher 2.0.0" in skillkit("publish", folder, "--dry-run").stderr
    assert "replaces" not in skillkit("publish", folder, "--no-default").stderr


def test_the_command_offered_after_a_conflict_can_be_pasted(tmp_path, skillkit, registry):
    command = ["publish", "my skills", "--namespace", "team"]
    make_skill(tmp_path / "my skills", version="1.0.0")
    skillkit(*command)
    make_skill(tmp_path / "my skills", version="1.0.0", body="Wave.")

    errors = skillkit(*command, code=1).stderr

    assert "skillkit version 'my skills/greeter' --namespace team\n" in errors


@pytest.mark.slow
def test_says_when_an_upload_creates_its_namespace(tmp_path, skillkit, registry):
    first, second = (
        skillkit("publish", make_skill(tmp_path, name), "--namespace", "taem").stderr
        for name in ("greeter", "other")
    )

    assert "no namespace taem yet" in first
    assert "no namespace" not in second


def test_a_missing_source_is_not_counted_as_a_skill(skillkit):
    lines = skillkit("publish", "absent", code=1).stderr.splitlines()

    assert lines[0] == "error: absent does not exist"
    assert lines[2:] == ["error: nothing was published"]
