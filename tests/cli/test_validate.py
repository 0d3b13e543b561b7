import json
import shutil

import pytest

from skillkit.bundle import RULES
from skillkit.bundle.validation.project import ignored_rules
from skillkit.errors import ConfigError
from tests.support.skills import DESCRIPTION, make_skill, tree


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


def test_a_missing_path_is_an_error_but_no_skill(skillkit, tmp_path):
    (tmp_path / "damaged.zip").write_text("no zip")
    assert "Checked 1 skill: 2 errors" in skillkit("validate", "gone", "damaged.zip", code=1).stdout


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


def rules_of(run):
    return [[finding["rule"] for finding in skill["findings"]] for skill in run["skills"]]


def test_two_skills_with_one_name_are_reported_but_not_one_reached_twice(skillkit, tmp_path):
    make_skill(tmp_path / "a")
    make_skill(tmp_path / "b")
    (tmp_path / "link").symlink_to("a")
    run = skillkit.json("validate", "--json", "a", "a/greeter/SKILL.md", "link/greeter", "b")
    assert rules_of(run) == [[], ["duplicate-name"]]
    (finding,) = run["skills"][1]["findings"]
    assert (finding["file"], finding["line"]) == ("SKILL.md", 2)
    assert "a/greeter" in finding["message"]


def test_the_catalog_cost_counts_every_description_and_no_body(skillkit, tmp_path):
    for size in range(7):
        make_skill(tmp_path, f"s{size}", description="x" + "word" * 100 * size, body="a " * 999)
    catalog = skillkit.json("validate", "--json", ".")["catalog"]
    assert [(entry["name"], entry["tokens"]) for entry in catalog["costliest"]] == [
        (f"s{size}", 26 + 100 * size) for size in (6, 5, 4, 3, 2)
    ]
    assert catalog["tokens"] == 7 * 26 + 2_100


def test_targets_add_their_limits_and_their_catalog_budget(skillkit, tmp_path):
    make_skill(tmp_path, description="word " * 5_000)
    plain = skillkit("validate", "greeter").stdout
    assert "target-limit" not in plain
    assert "Codex" not in plain
    aimed = skillkit("validate", "--target=openai", "--target=codex", "greeter", code=1).stdout
    assert "SKILL.md:3: error[target-limit]" in aimed
    assert "Codex cuts descriptions" in aimed


def test_sarif_points_into_the_repository_or_at_a_zip(skillkit, tmp_path):
    (tmp_path / ".git").mkdir()
    folder = make_skill(tmp_path / "my skills", body="\nSee [it](gone.md).\n")
    shutil.make_archive(folder.parent / "packed", "zip", folder)
    arguments = ["--format=sarif", "--ignore=duplicate-name", "greeter", "packed.zip"]
    log = skillkit.json("validate", *arguments, cwd=folder.parent)
    assert log["version"] == "2.1.0"
    (run,) = log["runs"]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == list(RULES)
    in_folder, in_zip = run["results"]
    assert (in_folder["ruleId"], in_folder["level"]) == ("broken-link", "warning")
    assert in_folder["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20skills/greeter/SKILL.md"},
        "region": {"startLine": 6},
    }
    assert in_zip["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20skills/packed.zip"}
    }
    assert in_zip["message"]["text"].startswith(r"SKILL.md:6: warning\[broken-link\]")


def test_the_nearest_project_file_and_the_flag_switch_rules_off(skillkit, tmp_path):
    for name in ("a", "b", "c"):
        make_skill(tmp_path / name, name, body="[x](gone.md) [y](../y.md)\n" + "line\n" * 500)
    (tmp_path / "skillkit.toml").write_text('[validate]\nignore = ["broken-link"]\n')
    saved_on_windows = b'\xef\xbb\xbf[validate]\r\nignore = ["outside-link"]\r\n'
    (tmp_path / "b/skillkit.toml").write_bytes(saved_on_windows)
    (tmp_path / "c/.git").mkdir()
    run = skillkit.json(
        "validate", "--json", "--ignore=long-body", "--ignore=overlap", "a", "b", "c"
    )
    assert rules_of(run) == [["outside-link"], ["broken-link"], ["broken-link", "outside-link"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[validate]\nignore = ["broken-links"]', 'Did you mean "broken-link"?'),
        ('[validate]\nignore = ["missing-name"]', "cannot be switched off"),
        ('[validate]\nignored = ["long-body"]', "validate.ignored: unknown setting"),
        ('ignore = ["long-body"]', "ignore: unknown setting"),
        ("[validate", "not valid TOML"),
    ],
)
def test_a_bad_project_file_names_its_fault(tmp_path, text, cause):
    (tmp_path / "skillkit.toml").write_text(text)
    with pytest.raises(ConfigError, match=r"skillkit\.toml") as failure:
        ignored_rules([make_skill(tmp_path)])
    assert cause in f"{failure.value.message} {failure.value.hint}"


def test_a_bad_list_of_rules_stops_the_run_before_any_edit(skillkit, tmp_path):
    first = make_skill(tmp_path / "a", description="Use when: asked")
    (make_skill(tmp_path / "b") / "skillkit.toml").write_text("[validate")
    before = tree(first)
    assert "not valid TOML" in skillkit("validate", "--fix", "a", "b", code=1).stderr
    assert "no rule" in skillkit("validate", "--fix", "--ignore=nope", "a", code=2).stderr
    assert tree(first) == before


def test_fix_mends_once_and_leaves_rules_that_are_off(skillkit, tmp_path):
    folder = make_skill(tmp_path, description="Use when: asked", files={"run": "#!/bin/sh\n"})
    (folder / "run").chmod(0o644)
    run = skillkit.json("validate", "--fix", "--json", "--ignore=not-executable", "greeter")
    (skill,) = run["skills"]
    assert [fix["rule"] for fix in skill["fixed"]] == ["unquoted-colon"]
    assert (skill["description"], skill["findings"]) == ("Use when: asked", [])
    assert "fixed[not-executable]" in skillkit("validate", "--fix", "--strict", "greeter").stdout
    mended = tree(folder)
    assert mended["run"] == (b"#!/bin/sh\n", True)
    assert "fixed" not in skillkit("validate", "--fix", "greeter").stdout
    assert tree(folder) == mended


def test_fix_follows_a_renamed_file_and_says_that_it_leaves_a_zip(skillkit, tmp_path):
    folder = make_skill(tmp_path, description="Use when: asked")
    shutil.make_archive(tmp_path / "packed", "zip", folder)
    (folder / "SKILL.md").rename(folder / "skill.md")
    done = skillkit("validate", "--fix", "greeter/skill.md", "packed.zip", code=1)
    assert "packed.zip was not fixed" in done.stderr
    assert "fixed[skill-file-case]" in done.stdout
    assert "Checked 2 skills: 1 error" in done.stdout


def test_a_large_repository_is_reported_in_order(skillkit, tmp_path):
    names = [f"skill-{number:03}" for number in range(500)]
    for name in names:
        make_skill(tmp_path / "many", name, body="[a](gone.md)" if name == names[-1] else "Hi.")
    done = skillkit("validate", tmp_path / "many", "--json", "--target=openai", "--ignore=overlap")
    skills = json.loads(done.stdout)["skills"]
    assert [skill["name"] for skill in skills] == names
    assert [skill["name"] for skill in skills if skill["findings"]] == names[-1:]


def test_the_default_path_is_the_current_folder(tmp_path, skillkit):
    make_skill(tmp_path, "other")
    assert (
        "Checked 1 skill: 0 errors, 0 warnings"
        in skillkit("validate", cwd=make_skill(tmp_path)).stdout
    )
