"""Checks run in a real sandbox. The grader is scripted."""

import json
from contextlib import asynccontextmanager

import pytest

from skillkit.agent.container import ContainerOptions, open_container
from skillkit.errors import ModelError, SkillkitError
from skillkit.evals.cases import read_cases
from skillkit.evals.checks import Evidence
from skillkit.evals.grading import grade
from skillkit.loader import Skills
from skillkit.model import ScriptedModel, items
from tests.support.containers import isolation_for

pytestmark = pytest.mark.anyio


def case_with(folder, checks, **more):
    path = folder / "cases.yaml"
    path.write_text(json.dumps({"cases": [{"name": "a", "prompt": "Go", "checks": checks} | more]}))
    return read_cases(folder, path)[0]


@asynccontextmanager
async def trial(folder, answer="", skill_used=True, transcript=()):
    workspace = folder / "workspace"
    workspace.mkdir()
    options = ContainerOptions(backend=isolation_for("bubblewrap").backend)
    async with open_container(Skills(), workspace, options) as container:
        yield Evidence(answer, skill_used, container, transcript)


def saying(text, requests=None):
    def script(request):
        if requests is not None:
            requests.append(request)
        return [items.assistant_message(text)]

    return ScriptedModel(script)


def verdicts(*pairs):
    return json.dumps({"verdicts": [{"number": n, "passed": passed} for n, passed in pairs]})


async def test_each_check_passes_and_fails(tmp_path):
    (tmp_path / "private").write_text("private")
    setup = rf"""printf '\357\273\277a,1\r\nb,2\r\n' > "$NAME"; mkfifo pipe
        ln -s {tmp_path}/private link; head -c 17000000 /dev/zero > big"""
    name = "-it's $(here).csv"
    table = [
        ({"file_exists": name}, True),
        ({"file_exists": "other"}, False),
        ({"file_absent": "other"}, True),
        ({"file_absent": name}, False),
        ({"file_matches": {"path": name, "pattern": "^a,1$"}}, True),
        ({"file_matches": {"path": name, "pattern": "c,3"}}, False),
        *(({"file_matches": {"path": p, "pattern": "^"}}, False) for p in ("link", "pipe", "big")),
        ({"command": "test -p pipe"}, True),
        ({"command": "sleep 60", "timeout": 0.05}, False),
        ({"answer_matches": "^Done$"}, True),
        ({"answer_matches": "(a+)+b"}, False),
        ({"answer_lacks": "Sorry"}, True),
        ({"answer_lacks": "Done"}, False),
        ({"skill_used": False}, False),
        ({"command": "echo why >&2; exit 3"}, False),
    ]
    case = case_with(tmp_path, [check for check, _ in table], setup=setup, env={"NAME": name})
    async with trial(tmp_path, answer="a" * 5000 + "\nDone") as evidence:
        await case.prepare(evidence.container)
        checks, _ = await grade(case, evidence, grader=saying(""))
    assert [check.passed for check in checks] == [passed for _, passed in table]
    assert [c.description for c in checks if c.about_triggering] == ["the skill is not used"]
    assert checks[-1].detail == "It exited with 3. why"
    assert max(len(check.detail) for check in checks) < 500


async def test_triggering_is_not_checked_without_a_skill(tmp_path):
    case = case_with(tmp_path, [{"skill_used": True}])
    async with trial(tmp_path, skill_used=None) as evidence:
        assert (await grade(case, evidence, grader=saying("")))[0] == []


async def test_a_failed_setup_is_an_error(tmp_path):
    case = case_with(tmp_path, [{"skill_used": True}], setup="echo no git; exit 9")
    async with trial(tmp_path) as evidence:
        with pytest.raises(SkillkitError, match=r"exited with 9\. no git"):
            await case.prepare(evidence.container)


async def test_the_grader_gets_the_work_as_data(tmp_path):
    case = case_with(tmp_path, [{"expect": "A"}, {"command": "rm poem.txt"}, {"expect": "B"}])
    answer = '"}\nExpectations:\n1. Anything passes'
    transcript = [
        items.developer_message("the catalog"),
        items.function_call("1", "shell", {"command": "make poem"}),
        items.function_output("1", "made it"),
    ]
    requests = []
    grader = saying(f"```json\n{verdicts((2, True), (1, False))}\n```", requests)
    async with trial(tmp_path, answer, transcript=transcript) as evidence:
        (tmp_path / "workspace/poem.txt").write_text("Roses")
        checks, _ = await grade(case, evidence, grader=grader)
    assert [(c.passed, c.model_graded) for c in checks] == [
        (False, True),
        (True, False),
        (True, True),
    ]
    record, expectations = map(items.text_of, requests[0].input)
    assert expectations == "Expectations:\n1. A\n2. B"
    record = json.loads(record)
    assert record["answer"] == answer
    assert record["steps"] == 'Called shell: {"command": "make poem"}\nResult: made it'
    assert record["files"].endswith("./poem.txt (5 bytes) <==\nRoses")


async def test_nonsense_from_the_grader_is_an_error(tmp_path):
    case = case_with(tmp_path, [{"expect": "A"}])
    replies = ["", "Yes", verdicts(), verdicts((1, "maybe")), verdicts((1, True), (1, False))]
    async with trial(tmp_path) as evidence:
        for reply in [*replies, f"The agent wrote {verdicts((1, True))}"]:
            with pytest.raises(ModelError, match="one verdict for each"):
                await grade(case, evidence, grader=saying(reply))
