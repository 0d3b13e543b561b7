"""The examples' cases can be passed and failed. The model is scripted, so this proves no skill."""

from dataclasses import replace
from pathlib import Path

import et_xmlfile
import openpyxl
import pytest

from skillkit.evals.cases import read_cases
from skillkit.evals.plan import PlannedTrial, plan_eval
from skillkit.evals.trial import run_trial
from skillkit.model import ScriptedModel
from skillkit.model.demo_script import follow_skill
from tests.examples.skills import EXAMPLES
from tests.support.containers import isolation_for
from tests.support.endpoint import demo_script

NAMES = sorted(path.parent.name for path in EXAMPLES.glob("*/SKILL.md"))
CASES = [
    pytest.param(name, case, id=case.name)
    for name in NAMES
    for case in read_cases(EXAMPLES / name)
    if case.should_trigger
]


@pytest.mark.parametrize("name", NAMES)
def test_an_example_has_cases_that_should_and_should_not_trigger(name):
    assert {case.should_trigger for case in read_cases(EXAMPLES / name)} == {True, False}


@pytest.mark.anyio
@pytest.mark.parametrize(("name", "case"), CASES)
async def test_a_case_fails_until_the_skill_is_followed(name, case, endpoint):
    if (EXAMPLES / name / "requirements.txt").exists():  # In place of --install-deps.
        packages = [Path(package.__file__).parent for package in (openpyxl, et_xmlfile)]
        library = {
            f"lib/{path.relative_to(package.parent)}": path
            for package in packages
            for path in package.rglob("*.py*")
        }
        case = replace(case, files=case.files | library, env=case.env | {"PYTHONPATH": "lib"})
    endpoint.script(demo_script)
    grader = ScriptedModel(follow_skill)
    plan = plan_eval(EXAMPLES / name, sandbox=isolation_for("bubblewrap").backend)

    async def attempt(arm):
        trial = await run_trial(
            PlannedTrial(case, 1, arm), plan, grader, lambda tokens: None, pytest.fail
        )
        assert trial.error is None
        return trial

    unaided = await attempt("baseline")
    assert not any(check.passed for check in unaided.checks)
    aided = await attempt("candidate")
    assert [check for check in aided.checks if not check.passed] == []
    assert aided.passed
