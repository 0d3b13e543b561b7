"""From a saved run to what `show` says. The runs are made up: no model is involved."""

import json
import uuid
from contextlib import closing

import pytest
from click.testing import CliRunner

from skillkit.bundle.files.disk import open_named
from skillkit.cli.author.publish.command import publish
from skillkit.cli.registry.browse import show
from skillkit.cli.registry.namespace import namespace
from skillkit.database import Database
from skillkit.errors import ConfigError, NotFoundError
from skillkit.evals.results import Arm, CheckResult, Run, Trial
from skillkit.evals.store import Runs
from tests.support.skills import make_skill


@pytest.fixture
def skill(registry, tmp_path):
    return make_skill(tmp_path / "skills", "greeter")


def run(command, *args, code=0):
    result = CliRunner().invoke(command, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def save_run(skill, *, scripted=False, model="some-model", winner="candidate", **fields):
    with open_named(skill) as bundle:
        digest = bundle.digest
    trials = [
        Trial(
            case="private-case",
            arm=arm,
            number=number,
            answer="private answer",
            checks=[CheckResult(description="greets", passed=arm == winner)],
        )
        for arm in ("candidate", "baseline")
        for number in range(1, 6)
    ]
    saved = Run(
        id=str(uuid.uuid4()),
        skill=skill.name,
        model=model,
        scripted=scripted,
        started_at=1_700_000_000,
        candidate=Arm(title="private/path", digest=digest),
        baseline=Arm(title="no skill", digest=None),
        planned=len(trials),
        trials=trials,
        **fields,
    )
    with closing(Database()) as database:
        Runs(database).add(saved, f"{saved.agent} {model}")


@pytest.mark.parametrize("published_before", [False, True])
def test_the_figures_are_attached_and_shown(skill, published_before):
    if published_before:
        run(publish, skill)
    save_run(skill)
    assert "eval attached" in run(publish, skill, "--eval").stdout
    shown = run(show, "greeter").stdout
    assert "better: 5 of 5 passed, against 0 of 5 with no skill" in shown
    assert "Eval     some-model in skillkit" in shown
    assert "1 case, as reported by the publisher (admin)" in shown
    [result] = json.loads(run(show, "greeter", "--json").stdout)["evaluations"]
    assert result["p_value"] == pytest.approx(2 / 252)
    assert "private" not in str(result)


@pytest.mark.parametrize("published_before", [False, True])
def test_a_later_run_does_not_keep_a_regression_from_the_registry(skill, published_before):
    if published_before:
        run(publish, skill)
    save_run(skill, winner="baseline")
    save_run(skill)
    assert "found it worse" in run(publish, skill, "--eval").stderr
    results = json.loads(run(show, "greeter", "--json").stdout)["evaluations"]
    assert [each["verdict"] for each in results] == ["better", "worse"]


def test_the_newest_run_of_each_agent_and_model_is_attached(skill):
    save_run(skill, agent="codex", agent_version="1.0")
    save_run(skill, agent="codex", agent_version="2.0")
    save_run(skill, agent="codex", agent_version="2.0", model="other-model")
    save_run(skill)
    assert "warning" not in run(publish, skill, "--eval").stderr
    results = json.loads(run(show, "greeter", "--json").stdout)["evaluations"]
    assert {(each["agent"], each["agent_version"], each["model"]) for each in results} == {
        ("skillkit", None, "some-model"),
        ("codex", "2.0", "some-model"),
        ("codex", "2.0", "other-model"),
    }
    assert {each["trials_per_case"] for each in results} == {5}


def test_a_result_says_that_its_cases_are_unchecked(skill):
    save_run(skill, model_written=True)
    assert "delete their written_by_model line" in run(publish, skill, "--eval").stderr
    [result] = json.loads(run(show, "greeter", "--json").stdout)["evaluations"]
    assert result["unchecked_cases"]


def test_an_edit_after_the_eval_stops_every_upload(skill):
    edited = make_skill(skill.parent, "waver")
    save_run(edited)
    (edited / "notes.md").write_text("New.")
    save_run(skill, scripted=True)
    with pytest.raises(ConfigError, match="content of waver") as refusal:
        run(publish, skill.parent, "--eval")
    assert f"skillkit eval {edited}" in refusal.value.hint
    with pytest.raises(NotFoundError):
        run(show, "greeter")


def test_a_model_name_that_no_registry_takes_is_a_clear_error(skill):
    save_run(skill, model="m" * 201)
    with pytest.raises(ConfigError, match="for its model"):
        run(publish, skill, "--eval")
    save_run(skill)
    assert "earlier run is left out" in run(publish, skill, "--eval").stderr


def test_a_namespace_refuses_a_scripted_result_and_a_dry_run_says_so(skill):
    assert "needs an eval" in run(namespace, "create", "team", "--require-eval").stdout
    arguments = [skill, "--namespace", "team", "--eval"]
    save_run(skill, scripted=True)
    preview = run(publish, *arguments, "--dry-run", "--json", code=1)
    assert json.loads(preview.stdout)["plan"][0]["action"] == "needs-eval"
    assert "does not count: a script" in run(publish, *arguments, code=1).stderr
    save_run(skill)
    run(publish, *arguments, "--dry-run")
    assert "Published team/greeter@1 (default, eval attached)" in run(publish, *arguments).stdout
