"""Real evals go through a real registry's gate, by the commands that its refusals give.

The model is a script. It has another name here, since a result of `scripted` meets no gate.
"""

import re
import shlex

import pytest

from tests.evals.test_command_eval import BROKEN, CASE, counter
from tests.support.containers import isolation_for
from tests.support.endpoint import demo_script, say

pytestmark = pytest.mark.slow

CASES = [CASE, CASE | {"name": "counts-again"}]
PUBLISH = ("publish", "my skills/counter", "--eval")


@pytest.fixture
def skill(skillkit, registry, endpoint, monkeypatch):
    monkeypatch.setenv("SKILLKIT_SANDBOX", isolation_for("bubblewrap").backend)
    monkeypatch.setenv("SKILLKIT_MODEL", "script-for-this-test")
    endpoint.script(demo_script)
    return counter(skillkit.cwd / "my skills", cases=CASES)


def follow(skillkit, *refused):
    """Run the commands that a refusal gives, as they are printed. Return their arguments."""
    lines = re.findall(r"(?m)^    skillkit (.*)", skillkit(*refused, code=1).stderr)
    commands = [shlex.split(line) for line in lines]
    for command in commands:
        skillkit(*command)
    return commands


def test_the_commands_of_each_refusal_make_a_version_the_default(skill, skillkit):
    skillkit("namespace", "create", "default", "--eval-min-trials", 2, "--eval-no-regression")
    assert follow(skillkit, *PUBLISH) == [["eval", "my skills/counter", "--trials", "1"]]
    assert "counter@1 (default, eval attached)" in skillkit(*PUBLISH).stdout

    (skill / "notes.md").write_text("Second.")
    skillkit("publish", skill, "--no-default")
    assert len(follow(skillkit, "promote", "counter@2")) == 2
    assert "The default is @2" in skillkit("promote", "counter@2").stdout

    (skill / "count.sh").write_text(BROKEN)
    follow(skillkit, *PUBLISH)
    assert "worse: 0 of 6 passed" in skillkit(*PUBLISH, code=1).stderr


def test_a_lucky_repeat_is_counted_with_the_run_that_failed(skill, skillkit, endpoint):
    skillkit("namespace", "create", "default", "--eval-min-pass", "60%")
    for model in ([say("I will not count.")], demo_script):
        endpoint.script(model)
        skillkit("eval", skill, "--trials", 1)
    assert "2 of 4 passed, which is below 60%" in skillkit(*PUBLISH, code=1).stderr

    skillkit("eval", skill, "--trials", 1)
    skillkit(*PUBLISH)


def test_an_unchecked_draft_is_warned_of_before_any_trial(skill, skillkit):
    with (skill / "evals/cases.yaml").open("a") as cases:
        cases.write("written_by_model: a-model\n")
    progress = skillkit("eval", skill, "--trials", 1).stderr
    assert progress.index("can meet no eval gate") < progress.index("Running")
