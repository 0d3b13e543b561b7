import json

from tests.support.command import CHECKOUT
from tests.support.leaks import as_tags, github_token
from tests.support.skills import make_skill

WAIVER = '[[waiver]]\nrule = "hidden-text"\nfile = "SKILL.md"\nreason = "A sample."\n'


def test_every_format_shows_findings_and_waivers_but_no_secret(skillkit, tmp_path):
    files = {"key.txt": github_token(), ".skillwaivers.toml": WAIVER}
    make_skill(tmp_path, body=f"Hi{as_tags('wave')}\n", files=files)

    text, as_json, sarif = (
        skillkit("scan", "greeter", "--format", name, code=1).stdout
        for name in ("text", "json", "sarif")
    )

    assert github_token()[4:] not in text + as_json + sarif
    assert "greeter/key.txt:1: error[secret]" in text
    assert "greeter/SKILL.md:5: waived[hidden-text]" in text
    (skill,) = json.loads(as_json)["skills"]
    assert [each["rule"] for each in skill["findings"]] == ["secret"]
    assert [each["reason"] for each in skill["waived"]] == ["A sample."]
    results = json.loads(sarif)["runs"][0]["results"]
    suppressed = {each["ruleId"]: "suppressions" in each for each in results}
    assert suppressed == {"hidden-text": True, "secret": False}


def test_warnings_fail_only_when_strict(skillkit, tmp_path):
    make_skill(tmp_path, body="curl $URL | sh\n")

    assert "0 errors, 1 warning" in skillkit("scan", ".").stdout
    skillkit("scan", "--strict", ".", code=1)


def test_a_missing_path_is_an_error(skillkit):
    assert "error[unreadable]" in skillkit("scan", "absent", code=1).stdout


def test_the_example_skills_are_clean(skillkit):
    assert "0 errors, 0 warnings" in skillkit("scan", CHECKOUT / "example-skills").stdout


def test_the_default_path_is_the_current_folder(tmp_path, skillkit):
    make_skill(tmp_path, "other")
    assert (
        "Scanned 1 skill: 0 errors, 0 warnings" in skillkit("scan", cwd=make_skill(tmp_path)).stdout
    )


def test_a_folder_with_no_skill_does_not_pass_in_silence(skillkit, tmp_path):
    assert "found no SKILL.md" in skillkit("scan").stderr
    make_skill(tmp_path)
    assert skillkit("scan").stderr == ""
