"""`skillkit eval` with real sandboxes. The model is a script behind a real endpoint."""

import json
import logging
import os
import signal
import subprocess
import threading
from xml.etree import ElementTree

import pytest
import yaml
from click.testing import CliRunner

from skillkit.bundle import read_folder
from skillkit.cli.main import main
from skillkit.evals.comparison import plan_evals
from skillkit.evals.plan import plan_eval
from skillkit.evals.runner import run_eval
from skillkit.evals.store import complete_runs
from skillkit.evals.summary import summarise
from skillkit.sandbox import guarded
from tests.support.command import SKILLKIT
from tests.support.containers import isolation_for
from tests.support.endpoint import as_json, demo_script, outputs, say, shell, streamed
from tests.support.skills import make_skill

STEPS = '## Steps\n\n```sh\nsh "$SKILL/count.sh"\n```\n'
WORKING = "wc -w < words.txt | tee count.txt\n"
BROKEN = "wc -l < words.txt | tee count.txt\n"
CHECKS = [{"skill_used": True}, {"file_matches": {"path": "count.txt", "pattern": "3"}}]
CASE = {"name": "counts", "prompt": "Count.", "files": ["evals/words.txt"], "checks": CHECKS}
REFUSAL = as_json({"error": {"message": "bad key"}}, 401)


def latest_run(digest):
    return next(complete_runs(digest), None)


def running(command):
    """A model that runs `command`, and answers with what it printed."""
    return lambda body: [say(seen[-1]) if (seen := outputs(body["input"])) else shell(command)]


def counter(parent, script=WORKING, cases=(CASE,)):
    files = {
        "count.sh": script,
        "evals/words.txt": "one two three\n",
        "evals/cases.yaml": yaml.safe_dump({"cases": list(cases)}),
    }
    return make_skill(parent, "counter", body=STEPS, files=files)


def of_arm(report, arm):
    return [trial for trial in report["results"] if trial["arm"] == arm]


@pytest.fixture(autouse=True)
def _set_up(endpoint, monkeypatch):
    monkeypatch.setenv("SKILLKIT_SANDBOX", isolation_for("bubblewrap").backend)
    endpoint.script(demo_script)
    # The command sets these for its whole process, which here goes on to run other tests.
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)
    guarded.logger.setLevel(logging.NOTSET)


@pytest.fixture
def skill(tmp_path):
    return counter(tmp_path)


def invoke(*args, code):
    done = CliRunner().invoke(main, ["eval", *map(str, args)], catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


def evaluate(*args, code=0):
    return json.loads(invoke(*args, "--json", code=code).stdout)


def test_a_working_skill_beats_no_skill(skill, tmp_path):
    junit, page = tmp_path / "out/junit.xml", tmp_path / "out/report.html"
    report = evaluate(skill, "--trials=4", "--min-pass=100%", "--junit", junit, "--html", page)

    assert (report["candidate"]["passes"], report["baseline"]["passes"]) == (4, 0)
    assert report["difference"]["verdict"] == "better"
    assert report["scripted"]
    assert {(each["steps"], each["tokens"]) for each in of_arm(report, "candidate")} == {(3, 330)}
    assert {each["skill_used"] for each in of_arm(report, "candidate")} == {True}
    assert {each["skill_used"] for each in of_arm(report, "baseline")} == {None}
    assert list(ElementTree.parse(junit).iter("testcase"))
    assert "count.sh" in page.read_text()
    assert latest_run(read_folder(skill).digest).id == report["id"]
    assert latest_run(read_folder(counter(tmp_path / "edited", BROKEN)).digest) is None


def test_a_broken_script_is_a_regression(skill, tmp_path):
    broken = counter(tmp_path / "next", BROKEN)
    gates = ["--fail-on-regression", "--min-pass=0.5"]
    report = evaluate(broken, "--against", skill, "--trials=4", *gates, code=1)

    assert report["difference"]["verdict"] == "worse"
    below, regression = report["failures"]
    assert "0.0%, is below --min-pass 50.0%" in below
    assert regression.startswith("regression")


def test_identical_versions_are_no_regression(skill, tmp_path):
    same = counter(tmp_path / "next")
    report = evaluate(same, "--against", skill, "--trials=4", "--fail-on-regression")

    assert (report["candidate"]["passes"], report["baseline"]["passes"]) == (4, 4)
    assert report["difference"]["verdict"] == "inconclusive"


def test_the_agent_finds_no_cases_advice_or_earlier_trial(skill, endpoint, skillkit_home):
    (skill / "other.yaml").write_text((skill / "evals/cases.yaml").read_text())
    (skillkit_home / "AGENTS.md").write_text("Private advice.")
    look = f'find /skills /workspace /tmp ~ {skill} -type f ! -path "$PWD/*" 2>/dev/null | sort -u'
    endpoint.script(running(f"{look}; touch left /tmp/left ~/left"))
    flags = ["--cases", skill / "other.yaml", "--against", skill, "--trials=1", "--jobs=1"]
    report = evaluate(skill, *flags)

    shown = ["/skills/counter/SKILL.md", "/skills/counter/count.sh", "/workspace/words.txt"]
    assert [sorted(each["answer"].splitlines()[1:]) for each in report["results"]] == [shown] * 2
    assert "Private advice" not in json.dumps(endpoint.requests)


def test_checks_run_after_every_process_of_the_agent_has_ended(tmp_path, endpoint):
    checks = [{"command": 'test -e began && ! grep -qs "slee[p]" /proc/*/comm && test "$A" = b'}]
    case = CASE | {"checks": checks, "setup": "touch prepared", "env": {"A": "b"}}
    endpoint.script(running("setsid sleep 600 >/dev/null 2>&1 & mv prepared began"))

    assert evaluate(counter(tmp_path, cases=[case]), "--trials=1")["candidate"]["passes"] == 1


def test_use_of_the_skill_is_remembered_through_a_compaction(skill, endpoint):
    overflow = as_json({"error": {"code": "context_length_exceeded", "message": "too long"}}, 400)
    work = [[shell("cat /skills/*/SKILL.md; seq 9000")], [shell("true")]]
    endpoint.script(*work, overflow, [say("A summary.")], [say("Done.")])
    report = evaluate(skill, "--trials=1", "--jobs=1")

    (trial,) = of_arm(report, "candidate")
    assert "## Steps" not in "".join(outputs(endpoint.requests[4]["input"]))
    assert (trial["skill_used"], trial["answer"]) == (True, "Done.")
    assert "## Steps" in outputs(trial["transcript"])[0]


def test_an_agent_that_never_answers_fails(skill, endpoint):
    endpoint.script(lambda _: [shell("echo 3 > count.txt")])
    report = evaluate(skill, "--trials=1", "--max-steps=1")

    (trial,) = of_arm(report, "candidate")
    assert (trial["passed"], trial["error"], trial["skill_used"]) == (False, None, False)


def test_endpoint_failures_are_errors_that_pass_no_gate(skill, endpoint):
    endpoint.script(REFUSAL)
    report = evaluate(skill, "--jobs=1", "--min-pass=0", code=1)

    assert report["errors"] == report["finished"] == 4
    assert report["candidate"]["rate"] is None
    assert latest_run(report["candidate"]["digest"]) is None


def test_a_run_with_nothing_but_errors_ends_in_their_cause(skill, endpoint):
    endpoint.script(REFUSAL)
    done = invoke(skill, "--trials=1", code=1)
    assert "bad key" in done.stderr.partition("every trial ended in an error")[2]
    assert not done.stdout


def test_a_budget_cuts_both_arms_and_resuming_repeats_only_errors(skill, endpoint):
    endpoint.script(REFUSAL, demo_script)
    cut = evaluate(skill, "--trials=2", "--jobs=1", "--max-tokens=100", code=1)
    assert [(each["arm"], bool(each["error"])) for each in cut["results"]] == [
        ("candidate", True),
        ("baseline", False),
    ]

    endpoint.requests.clear()
    whole = evaluate(skill, "--trials=2", "--resume")
    assert (whole["id"], whole["finished"], whole["errors"]) == (cut["id"], 4, 0)
    assert len(endpoint.requests) == 3 + 3 + 1


def test_a_report_in_the_folder_is_no_edit_to_the_skill(skill, endpoint):
    digest = read_folder(skill).digest
    flags = ["--trials=1", "--html", skill / "report.html", "--junit", skill / "out/junit.xml"]
    endpoint.script(REFUSAL, demo_script)
    cut = evaluate(skill, *flags, code=1)

    assert evaluate(skill, *flags, "--resume")["id"] == cut["id"]
    assert latest_run(digest).id == cut["id"]
    assert latest_run(read_folder(skill).digest) is None


def test_warns_of_an_edit_made_during_the_run(skill, endpoint):
    def edit(body):
        (skill / "count.sh").write_text(BROKEN)
        return demo_script(body)

    endpoint.script(edit)
    done = invoke(skill, "--trials=1", "--html", skill / "report.html", code=0)

    assert "no longer what was evaluated" in done.stderr


def test_trials_of_other_content_are_not_resumed(skill, endpoint):
    endpoint.script(REFUSAL)
    first = evaluate(skill, "--trials=1", code=1)
    (skill / "count.sh").write_text(BROKEN)

    assert evaluate(skill, "--trials=1", "--resume", code=1)["id"] != first["id"]


def test_an_interrupted_run_keeps_the_trials_that_ended(skill, endpoint):
    reached, released = threading.Event(), threading.Event()

    def stall(_):
        reached.set()
        released.wait(60)
        return [say("Too late.")]

    endpoint.script(demo_script, demo_script, demo_script, stall, demo_script)
    command = [SKILLKIT, "eval", skill, "--trials=1", "--jobs=1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ) as process:
        assert reached.wait(60)
        process.terminate()
        _, said = process.communicate(timeout=60)
    released.set()
    assert process.returncode == 130
    assert "--resume" in said

    assert evaluate(skill, "--trials=1", "--resume")["complete"]
    assert len(endpoint.requests) == 4 + 1


def test_a_run_of_some_cases_does_not_stand_for_the_skill(tmp_path):
    skill = counter(tmp_path, cases=[CASE, CASE | {"name": "again"}])
    done = invoke(skill, "--case=again", "--trials=1", "--html", skill / "report.html", code=0)

    assert "[2/2, 440 tokens] again #1" in done.stderr
    assert "move report.html out of" in done.stderr
    (skill / "report.html").unlink()
    assert latest_run(read_folder(skill).digest) is None


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (["--case=count"], 1, "The cases are: counts."),
        (["--cases=nowhere.yaml"], 2, "does not exist"),
        (["--among=other"], 2, "--among needs --triggers"),
        (["--agent=skillkit", "--agent=clippy"], 1, "there is no agent 'clippy'"),
        (["--min-pass=80"], 2, "like 0.8 or 80%"),
        (["--min-pass=nan"], 2, "like 0.8 or 80%"),
        (["--trials=2", "--fail-on-regression"], 1, "could never fail"),
        (["--sandbox=none"], 1, "the agent could read"),
    ],
)
def test_a_pointless_eval_is_refused_before_any_request(skill, endpoint, flags, code, message):
    assert message in invoke(skill, *flags, code=code).stderr
    assert not endpoint.requests


@pytest.mark.slow
def test_each_agent_has_its_own_run_gates_and_budget(skill, endpoint):
    endpoint.script(lambda body: [say("No.")] if body["model"] == "idle" else demo_script(body))
    page, junit = skill / "report.html", skill / "junit.xml"
    flags = ["--agent=skillkit", "--agent=skillkit=idle", "--agent=skillkit=scripted", "--jobs=1"]
    flags += ["--trials=2", "--min-pass=1", "--html", page, "--junit", junit]
    cut = evaluate(skill, *flags, "--max-tokens=400", code=1)
    assert [(run["model"], run["finished"]) for run in cut["runs"]] == [
        ("scripted", 2),
        ("idle", 4),
    ]

    done = invoke(skill, *flags, "--resume", "--json", code=1)
    whole = json.loads(done.stdout)
    assert [run["id"] for run in whole["runs"]] == [run["id"] for run in cut["runs"]]
    assert [len(run["failures"]) for run in whole["runs"]] == [0, 1]
    assert whole["failures"] == [
        "skillkit on idle: the pass rate, 0.0%, is below --min-pass 100.0%"
    ]

    (skill / "report.json").write_text(done.stdout)
    shown = plan_eval(skill).skills["candidate"][0].folder
    assert sorted(path.name for path in shown.iterdir()) == ["SKILL.md", "count.sh"]


@pytest.mark.slow
def test_the_agents_that_finished_are_reported_when_a_later_one_is_stopped(
    skill, endpoint, tmp_path
):
    def reply(body):
        if body["model"] == "later":
            os.kill(os.getpid(), signal.SIGTERM)
        return demo_script(body)

    endpoint.script(reply)
    flags = ["--agent=skillkit", "--agent=skillkit=later", "--trials=1", "--jobs=1"]
    page, junit = tmp_path / "report.html", tmp_path / "junit.xml"
    report = evaluate(skill, *flags, "--html", page, "--junit", junit, code=130)

    assert [run["model"] for run in report["runs"]] == ["scripted"]
    assert report["failures"] == ["1 of the 2 agents did not finish"]
    assert "stopped before skillkit on later had finished" in page.read_text()
    tests = ElementTree.fromstring(junit.read_bytes())
    assert tests.get("errors") == "1"
    assert tests.find(".//error/..").get("name") == "every trial ran [skillkit on later]"
    assert tests.find(".//*[@name='every trial ran [skillkit on scripted]']") is not None


@pytest.mark.slow
@pytest.mark.parametrize("mode", [[], ["--triggers"]])
def test_an_endpoint_that_counts_no_tokens_is_not_taken_for_free(skill, endpoint, mode):
    endpoint.script(streamed([say("No.")], usage=None))
    done = invoke(skill, *mode, "--trials=2", "--max-tokens=1000", code=0)
    assert done.stderr.count("--max-tokens cannot stop this run") == 1
    assert "trials, tokens not reported" in done.stdout


def test_consent_is_asked_once_for_all_agents(skill):
    asked = []
    plans = plan_evals(
        skill, ["skillkit", "skillkit=other"], consent=lambda _, given: asked.append(1) or given
    )
    assert (len(plans), asked) == (2, [1])


@pytest.mark.slow
def test_a_repository_in_a_trials_workspace_is_not_warned_of(tmp_path, skillkit):
    skill = counter(tmp_path, cases=[CASE | {"setup": "mkdir .git"}])
    progress = skillkit("eval", skill, "--trials", 1).stderr
    assert ": passed" in progress
    assert ".git" not in progress


def test_the_help_explains_its_flags_in_place():
    shown = " ".join(invoke("--help-all", code=0).stdout.split())
    assert "--max-time SECONDS" in shown
    assert "--allow-domain HOST A host that" in shown
    assert "--secret NAME@DOMAIN Send the variable" in shown
    assert "judges the cases' `expect` checks" in shown


@pytest.mark.anyio
async def test_python_plans_runs_and_resumes_an_eval(tmp_path, endpoint):
    plan = plan_eval(counter(tmp_path), trials=1)
    assert not plan.can_show_regression()
    ended = []
    run = await run_eval(plan, on_trial=lambda trial: ended.append(trial.arm))
    summary = summarise(run)
    assert (summary.candidate.rate, summary.baseline.rate) == (1, 0)
    assert sorted(ended) == ["baseline", "candidate"]
    assert latest_run(plan.arms["candidate"].digest) == run
    sent = len(endpoint.requests)
    assert await run_eval(plan, resume=True) == run
    assert len(endpoint.requests) == sent
