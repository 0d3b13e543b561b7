"""A namespace's eval gate, on every way to become the default. The results are made up."""

import json
import shlex
from itertools import product

import pytest

from skillkit import wire
from skillkit.client.registry import version_path
from skillkit.evals.statistics import Count, Pair, can_decide
from skillkit.wire.gate import TRIALS_TO_COMPARE
from tests.registry.test_eval_precedence import score
from tests.registry.test_evaluations import ONE, THREE, TWO, attach, default_of, held, set_rules
from tests.registry.uploads import made_up_evaluation, problem, publish, send
from tests.support.team import bearer

STRICT = {"eval_min_trials": 10, "eval_min_pass": 0.8, "eval_no_regression": True}
WORSE = {"verdict": "worse"}


def run(passes=10, trials=10, *, against=None, **fields):
    return {
        "candidate": score(passes, trials),
        "baseline": score(trials, trials),
        "baseline_digest": against and against.digest,
        "verdict": "inconclusive",
    } | fields


def carrying(archive, *runs):
    return {"evaluations": json.dumps([made_up_evaluation(archive, **each) for each in runs])}


def refused(reply):
    error = problem(reply, 409, "conflict")
    assert "eval gate" in error.message
    return error


def commands(error):
    return [shlex.split(line) for line in error.hint.splitlines() if "  skillkit eval" in line]


def promote(api, version):
    return api.post(f"/v1/skills/{version.skill_id}", json={"default_version": version.version})


def yank(api, version):
    api.put(version_path(version, "yank"), json={"reason": "broken"}).raise_for_status()


@pytest.fixture
def first(api):
    return publish(api, ONE).version


@pytest.fixture
def second(api, first):
    set_rules(api, **STRICT)
    return publish(api, TWO, default=False).version


def test_a_refusal_says_what_each_result_lacks(api, first):
    set_rules(api, **STRICT)
    lacking = {
        "it has 9 trials, and needs 10": run(9, 9, against=first),
        "7 of 10 passed, which is below 80%": run(7, against=first),
        "not run against the default, default/greeter@1": run(),
        "a script stood in": run(against=first, scripted=True),
        "ended in an error": run(against=first, baseline=score(9, 9, errors=1)),
        "cases must be checked first": run(against=first, unchecked_cases=True),
        "its baseline needs 6 trials": run(against=first, baseline=score(1, 1)),
    }
    for lack, result in lacking.items():
        assert lack in refused(send(api, TWO, **carrying(TWO, result))).message
    publish(api, TWO, **carrying(TWO, run(8, against=first)))
    assert default_of(api, first) == "2"


def test_a_refusal_says_what_to_do_before_running_again(api, first):
    set_rules(api, eval_min_pass=0.8)
    lucky = run(pooled=score(10, 20))
    for step, result in {"Mend the": lucky, "Check the cases": run(unchecked_cases=True)}.items():
        assert refused(send(api, TWO, **carrying(TWO, result))).hint.startswith(step)


def test_conditions_are_not_met_by_different_results_together(api, first):
    set_rules(api, **STRICT)
    refused(send(api, TWO, **carrying(TWO, run(20, 20), run(6, 6, against=first))))


def test_each_named_agent_and_model_needs_a_result(api):
    gate = {"eval_agents": ["codex", "claude"], "eval_models": ["big", "it's $(x)"]}
    api.post("/v1/namespaces", json={"name": "default", **gate, **STRICT}).raise_for_status()
    codex, claude = run(agent="codex", model="big"), run(agent="claude", model="it's $(x)")
    for other in (run(model="it's $(x)"), run(agent="claude")):
        error = refused(send(api, ONE, **carrying(ONE, codex | {"trials_per_case": 2}, other)))
        assert "there is no result in claude" in error.message
        flags = ["--agent", "claude", "--model", "it's $(x)", "--trials", "2"]
        assert commands(error) == [["skillkit", "eval", "PATH", *flags]]
    version = publish(api, ONE, **carrying(ONE, codex, claude)).version
    assert [each["agent"] for each in held(api, version)] == ["claude", "codex"]


def test_the_trials_to_compare_are_the_fewest_that_can_always_say_worse():
    def decides(*per_case):
        return can_decide([Pair(Count(0, n), Count(n, n)) for n in per_case if n])

    spreads = product(range(TRIALS_TO_COMPARE + 1), repeat=TRIALS_TO_COMPARE)
    assert all(decides(*each) for each in spreads if sum(each) == TRIALS_TO_COMPARE)
    assert not decides(*[1] * (TRIALS_TO_COMPARE - 1))


def test_no_regression_alone_needs_enough_trials(api, first):
    set_rules(api, eval_no_regression=True)
    error = refused(send(api, TWO, **carrying(TWO, run(5, 5, against=first))))
    assert commands(error)[0][-4:] == ["--trials", "6", "--against", "default/greeter@1"]
    publish(api, TWO, **carrying(TWO, run(6, 6, against=first)))


@pytest.mark.parametrize("baseline", ["the default", "no skill"])
def test_nothing_hides_a_regression(api, first, second, baseline):
    against = first if baseline == "the default" else None
    attach(api, second, TWO, **run(0, against=against, **WORSE)).raise_for_status()
    for later in (run(50, 50, against=first), run(50, 50), run(against=first, model="another")):
        attach(api, second, TWO, **later).raise_for_status()
    assert "worse: 0 of 10" in refused(promote(api, second)).message


def test_a_full_version_still_takes_a_regression(api, first, second):
    for number in range(wire.MAX_EVALUATIONS):
        attach(api, second, TWO, **run(against=first, model=str(number))).raise_for_status()
    attach(api, second, TWO, **run(0, against=first, **WORSE)).raise_for_status()
    assert len(held(api, second)) == wire.MAX_EVALUATIONS
    refused(promote(api, second))


def test_a_regression_in_an_agent_that_the_gate_does_not_name_is_only_shown(api, first, second):
    set_rules(api, eval_agents=["codex"])
    for each in (run(0, against=first, **WORSE), run(against=first, agent="codex")):
        attach(api, second, TWO, **each).raise_for_status()
    promote(api, second).raise_for_status()


@pytest.mark.parametrize("same_baseline", [True, False])
def test_a_lucky_small_run_does_not_hide_a_failing_large_one(api, first, second, same_baseline):
    for each in (run(20, 40, against=first if same_baseline else None), run(against=first)):
        attach(api, second, TWO, **each).raise_for_status()
    error = refused(promote(api, second))
    assert "20 of 40 passed, which is below 80%" in error.message
    assert "--trials 40" in error.hint
    attach(api, second, TWO, **run(36, 40, against=first)).raise_for_status()
    promote(api, second).raise_for_status()


def test_no_route_moves_the_default_past_the_gate(api, first, second):
    attach(api, second, TWO, **run(1, 1)).raise_for_status()
    skill, files = f"/v1/skills/{first.skill_id}", {"files": ("skill.zip", THREE)}
    refused(send(api, THREE))
    refused(api.post(f"{skill}/versions", files=files, data={"default": True}))
    assert "eval gate" in api.post(f"/anthropic{skill}/versions", files=files).text
    refused(send(api, TWO, default=True))
    refused(promote(api, second))
    assert api.delete(f"/anthropic{skill}/versions/1").status_code == 409
    assert default_of(api, first) == "1"


def test_an_approval_needs_a_run_against_the_default_of_that_moment(api, team, first):
    set_rules(api, require_review=True, **STRICT)
    second, third = (
        publish(api, each, **carrying(each, run(against=first))).version for each in (TWO, THREE)
    )
    reviewer = bearer(team.user("reviewer", {"default": "publisher"}))
    api.post(version_path(second, "approve"), headers=reviewer).raise_for_status()
    error = refused(api.post(version_path(third, "approve"), headers=reviewer))
    assert "--against default/greeter@2" in error.hint
    attach(api, third, THREE, **run(against=second, agent="codex")).raise_for_status()
    [waiting] = api.get("/v1/reviews").json()["data"]
    assert [each["agent"] for each in waiting["evaluations"]] == ["codex", "skillkit"]
    api.post(version_path(third, "approve"), headers=reviewer).raise_for_status()
    assert default_of(api, first) == "3"


@pytest.mark.parametrize("way", ["promote", "yank", "publish"])
def test_going_back_skips_the_gate_and_going_forward_again_does_not(api, first, way):
    second = publish(api, TWO).version
    set_rules(api, **STRICT)
    if way == "yank":
        yank(api, second)
        api.delete(version_path(second, "yank")).raise_for_status()
    else:
        (promote(api, first) if way == "promote" else send(api, ONE)).raise_for_status()
    assert default_of(api, first) == "1"
    refused(promote(api, second))


def test_a_yank_does_not_fall_on_a_version_that_never_passed(api, team, first):
    set_rules(api, require_review=True)
    second, third = (publish(api, each).version for each in (TWO, THREE))
    reviewer = bearer(team.user("reviewer", {"default": "publisher"}))
    for each in (third, second):  # So the second is never the default.
        api.post(version_path(each, "approve"), headers=reviewer).raise_for_status()
    yank(api, first)
    set_rules(api, **STRICT)
    yank(api, third)
    assert default_of(api, first) == "3"


def test_a_quarantined_default_needs_no_comparison(api, first, second):
    attach(api, second, TWO, **run()).raise_for_status()
    refused(promote(api, second))
    api.put(version_path(first, "quarantine"), json={"reason": "leaks"}).raise_for_status()
    promote(api, second).raise_for_status()


def test_require_eval_alone_takes_any_real_result(api, first):
    set_rules(api, require_eval=True)
    publish(api, TWO, **carrying(TWO, run(0, 1, agent="codex", unchecked_cases=True, **WORSE)))
    assert default_of(api, first) == "2"


def test_settings_are_kept_by_other_changes_and_are_logged(api, first):
    gate = STRICT | {"eval_agents": ["codex"], "eval_models": ["Big"]}
    set_rules(api, **gate)
    set_rules(api, public=True, require_review=False, require_eval=False)
    assert api.get("/v1/namespaces/default").json().items() >= gate.items()
    set_rules(api, **wire.EvalGate().model_dump())
    publish(api, TWO)
    log = " ".join(each["detail"] for each in api.get("/v1/audit").json()["data"])
    for text in ('eval_models=["Big"]', "eval_min_pass=0.8", "eval_models=[]"):
        assert text in log


def test_impossible_settings_are_refused(api, first):
    faults = [{"eval_min_trials": -1}, {"eval_min_trials": 10**12}, {"eval_min_pass": 80}]
    faults += [{"eval_agents": each} for each in (["Codex"], "codex", list("abcdefghi"))]
    faults += [{"eval_models": [each]} for each in ("", "a,b", "\x1b[2J", " a")]
    for fault in faults:
        assert api.post("/v1/namespaces/default", json=fault).status_code == 400, fault
