"""`skillkit eval` against a real server.

With no worked examples this model calls no tool, so the pass rates say nothing about skills.
"""

import pytest

from tests.live.conftest import MODEL
from tests.live.errands import VAULT

pytestmark = [pytest.mark.live, pytest.mark.timeout(1200)]

CODE = "48213"
CASES = f"""\
cases:
  - name: door-code
    prompt: {VAULT.prompt}
    checks:
      - skill_used: true
      - answer_matches: '{CODE}'
"""


def test_an_eval_grades_what_the_model_said_with_the_skill_and_without(skillkit, server, tmp_path):
    skill = VAULT.write_skill(tmp_path, prints=CODE)
    (skill / "evals").mkdir()
    (skill / "evals" / "cases.yaml").write_text(CASES)

    report = skillkit.json(
        *("eval", skill, *server.flags, "--json"),
        *("--trials", 1, "--jobs", 1, "--max-steps", 4),
    )

    print(f"\n[{server.profile}] With no examples, the case asks: {VAULT.prompt}")
    assert [trial["arm"] for trial in report["results"]] == ["candidate", "baseline"]
    for trial in report["results"]:
        print(
            "{arm} ({steps} steps, {tokens} tokens, used: {skill_used}): {answer}".format(**trial)
        )
        assert trial["error"] is None
        assert trial["answer"]
        assert trial["passed"] == (CODE in trial["answer"])
    assert (report["model"], report["scripted"]) == (MODEL, False)
    assert report["candidate"]["tokens"] > 0
    assert report["baseline"]["tokens"] > 0
    assert report["baseline"]["passes"] == 0, "only the skill's script knows the code"
    assert report["difference"]["verdict"] == "inconclusive", "one trial a side decides nothing"
