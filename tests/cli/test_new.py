import os
import re
import shutil
import subprocess

import pytest
import yaml

from skillkit.bundle import validate_path
from skillkit.bundle.scaffold import create_skill
from skillkit.errors import BundleError
from tests.support.skills import make_skill, tree


def test_a_new_skill_is_clean_and_its_steps_pass_its_case(skillkit, tmp_path):
    made = skillkit.json("new", "skills/word-count", "--json")
    folder = tmp_path / made["path"]
    assert (made["name"], made["files"]) == ("word-count", sorted(tree(folder)))
    assert os.access(folder / "scripts/count_words.py", os.X_OK)
    skillkit("validate", "--strict", folder)
    skillkit("scan", folder)

    (case,) = yaml.safe_load((folder / "evals/cases.yaml").read_text())["cases"]
    for path in case["files"]:
        shutil.copy(folder / path, tmp_path)
    steps = re.findall(r"```sh\n(.*?)```", (folder / "SKILL.md").read_text(), re.DOTALL)
    env = os.environ | {"SKILL": str(folder)}
    answer = subprocess.check_output(
        ["sh", "-ec", "".join(steps)], cwd=tmp_path, env=env, text=True
    )
    _, said, written = case["checks"]
    assert re.search(said["answer_matches"], answer)
    check = written["file_matches"]
    assert re.search(check["pattern"], (tmp_path / check["path"]).read_text())


@pytest.mark.parametrize("name", ["2048", "no", "null", "2025-01-01"])
def test_names_and_descriptions_stay_text_for_any_reader(tmp_path, name):
    description = 'Use when: it\'s "#1" in C:\\new {name} --- naïve'
    create_skill(tmp_path / name, description=description)
    fields = next(yaml.safe_load_all((tmp_path / name / "SKILL.md").read_text()))
    assert (fields["name"], fields["description"]) == (name, description)
    assert not validate_path(tmp_path / name).findings


@pytest.mark.parametrize(
    ("name", "description", "words"),
    [
        ("greeter", None, "already exists"),
        ("My Skill", None, "Try: my-skill"),
        ("fine", " ", "no description"),
        ("fine", "long " * 300, "the limit is"),
        ("fine", "caf\udce9", "not UTF-8"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, name, description, words):
    make_skill(tmp_path)
    before = tree(tmp_path)
    with pytest.raises(BundleError, match=words):
        create_skill(tmp_path / name, description=description)
    assert tree(tmp_path) == before
