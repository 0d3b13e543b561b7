from skillkit import load
from tests.client.helpers import publish
from tests.support.skills import make_skill, tree


def test_stages_by_id_and_prints_only_the_catalog(tmp_path, skillkit, registry):
    folder = make_skill(tmp_path, files={"run.sh": "#!/bin/sh\n"})

    done = skillkit("stage", publish(folder).skill_id, "--into", "out")

    assert tree(tmp_path / "out/greeter") == tree(folder)
    assert done.stdout == f"{load(folder).catalog()}\n"


def test_json_gives_paths_and_warnings(tmp_path, skillkit, registry):
    version = publish(make_skill(tmp_path / "published"))
    load("greeter")

    reply = skillkit.json("stage", "greeter", "--into=out", "--root=/mnt", "--offline", "--json")

    [skill] = reply["skills"]
    assert (skill["id"], skill["digest"]) == (version.skill_id, version.digest)
    assert skill["path"] == str(tmp_path / "out/greeter")
    assert skill["location"] == "/mnt/greeter/SKILL.md"
    assert skill["location"] in reply["catalog"]
    assert "offline" in reply["warnings"][0]


def test_an_unknown_id_stages_nothing(tmp_path, skillkit, registry):
    done = skillkit("stage", make_skill(tmp_path), "skill_absent", "--into", "out", code=1)

    assert "skill_absent" in done.stderr
    assert "skillkit list" in done.stderr
    assert not (tmp_path / "out").exists()
