from tests.support.skills import DESCRIPTION, make_skill


def test_findings_give_the_place_the_cause_and_the_way_out(skillkit, tmp_path):
    make_skill(tmp_path / "all", "good")
    make_skill(tmp_path / "all", "report", description="Use when: asked")
    assert skillkit("validate", "all", code=1).stdout.splitlines() == [
        'all/report/SKILL.md:3: error[unquoted-colon] the description contains ": ",'
        " so YAML cannot read it",
        "  Quote the whole value, or run: skillkit validate --fix all/report",
        "Checked 2 skills: 1 error, 0 warnings",
        "Catalog: about 70 tokens in every request",
        "  Costliest: good (38), report (32)",
    ]


def test_warnings_fail_only_when_strict_and_cannot_steer_the_terminal(skillkit, tmp_path):
    text = '---\nname: greeter\ndescription: Hi.\n"\\e[2J\\nx": a\n---\n'
    make_skill(tmp_path, files={"SKILL.md": text})
    assert '"\\x1b[2J x" is not a key' in skillkit("validate", "greeter/SKILL.md").stdout
    skillkit("validate", "--strict", "greeter", code=1)


def test_json_has_an_entry_for_every_path_even_one_that_cannot_be_read(skillkit, tmp_path):
    make_skill(tmp_path, version="1.2")
    (tmp_path / "empty").mkdir()
    (tmp_path / "bad.zip").write_text("text")
    paths = ["greeter", "empty", "bad.zip", "absent"]
    good, *bad = skillkit.json("validate", "--format", "json", *paths, code=1)["skills"]
    assert good == {
        "path": "greeter",
        "name": "greeter",
        "description": DESCRIPTION,
        "version": "1.2.0",
        "findings": [],
    }
    rules = [skill["findings"][0]["rule"] for skill in bad]
    assert rules == ["missing-skill-file", "unreadable", "unreadable"]
    assert set(bad[0]["findings"][0]) == {"rule", "severity", "file", "line", "message", "remedy"}
