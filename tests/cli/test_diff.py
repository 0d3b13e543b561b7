from tests.client.helpers import publish, zipped
from tests.support.skills import make_skill


def test_a_zip_and_a_folder(tmp_path, skillkit):
    old = make_skill(tmp_path / "old", version="1.0", files={"gone": "x\n", "run": "#!/bin/sh\n"})
    (tmp_path / "old.zip").write_bytes(zipped(old))
    files = {"run": "#!/bin/sh\n", "logo.png": b"\x89PNG"}
    new = make_skill(tmp_path, version="1.1", body="\x1b[2JWave\u200b\u202e\r.\n", files=files)
    (new / "run").chmod(0o644)

    shown = skillkit("diff", "old.zip", "greeter", "--exit-code", code=1).stdout

    assert 'metadata.version: "1.0" -> "1.1"' in shown
    assert "- gone (+0 -1)\n  + logo.png (binary, 4 bytes)\n  ~ run (no longer executable)" in shown
    assert "-Say hello.\n+\\x1b[2JWave\\u200b\\u202e\\r.\n" in shown
    assert "No differences" in skillkit("diff", "old.zip", old, "--exit-code").stdout


def test_a_folder_and_its_published_versions(tmp_path, skillkit, registry):
    publish(make_skill(tmp_path))
    publish(make_skill(tmp_path, body="Wave.\n"))
    make_skill(tmp_path, body="Bow.\n")

    alone = skillkit.json("diff", "greeter", "--json")

    assert alone["old"]["ref"] == "default/greeter@2"
    assert alone["files"][0]["hunks"][0]["lines"][-2:] == ["-Wave.", "+Bow."]
    assert alone["suggestion"]["part"] == "patch"
    assert skillkit.json("diff", "greeter", "./greeter", "--json")["files"] == alone["files"]
    stat = skillkit("diff", "greeter@1", "greeter@2", "--stat").stdout
    assert stat.endswith("Files\n  ~ SKILL.md (+1 -1)\n")


def test_an_error_names_the_side_at_fault(tmp_path, skillkit):
    (tmp_path / "bad.zip").write_text("no")
    errors = skillkit("diff", make_skill(tmp_path), "bad.zip", code=1).stderr
    assert errors.startswith("error: bad.zip")


def test_a_new_command_is_requested_access_in_the_projects_namespace(tmp_path, skillkit, registry):
    (tmp_path / "skillkit.toml").write_text('namespace = "acme"\n')
    skillkit("publish", make_skill(tmp_path), "--namespace", "acme")
    make_skill(tmp_path, body="```!\nls\n\x1b[2Jpwd\n```\n")

    shown = skillkit("diff", "greeter", "--stat").stdout

    assert "Comparing acme/greeter@1" in shown
    assert "Requested access\n  + commands: ls\\n\\x1b[2Jpwd\n" in shown
