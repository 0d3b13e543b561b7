"""`validate` on skills whose descriptions compete."""

import pytest

from tests.support.overlaps import ORIGINAL, REWORDED, UNRELATED
from tests.support.skills import make_skill


@pytest.fixture(autouse=True)
def repository(tmp_path):
    descriptions = {"changelog": REWORDED, "fork": ORIGINAL, "notes": ORIGINAL, "other": UNRELATED}
    for name, description in descriptions.items():
        make_skill(tmp_path / "skills", name, description=description)


def test_a_group_gets_one_warning(skillkit):
    printed = skillkit("validate", "skills").stdout

    assert printed.count("[overlap]") == 1
    assert (
        "skills/changelog/SKILL.md:2: warning[overlap] the description competes with that of "
        '"fork" at skills/fork, "notes" at skills/notes\n'
    ) in printed


def test_strict_fails_unless_the_rule_is_ignored(skillkit):
    skillkit("validate", "skills", "--strict", code=1)
    skillkit("validate", "skills", "--strict", "--ignore", "overlap")


def test_a_skill_that_ignores_the_rule_leaves_the_others_their_warning(tmp_path, skillkit):
    (tmp_path / "skills/changelog/skillkit.toml").write_text('[validate]\nignore = ["overlap"]\n')

    assert "skills/fork/SKILL.md:2: warning[overlap]" in skillkit("validate", "skills").stdout


def test_one_skill_in_the_folders_of_several_agents_is_no_overlap(tmp_path, skillkit):
    for agent, body in {".agents": "Go.", ".claude": "Go.", ".cursor": "Begin."}.items():
        make_skill(tmp_path / "app" / agent / "skills", "notes", description=ORIGINAL, body=body)
    make_skill(tmp_path / "app/.agents/skills", "other", description=UNRELATED)

    assert "[overlap]" not in skillkit("validate", "app").stdout
