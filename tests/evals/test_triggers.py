"""`skillkit eval --triggers` with real sandboxes, and a script that chooses by the descriptions."""

import json
import os
import re
import signal

import pytest
import yaml
from click.testing import CliRunner

from skillkit.agent import ContainerOptions
from skillkit.bundle import read_folder
from skillkit.cli.main import main
from skillkit.evals.formats import DRAFT_MARK
from skillkit.evals.store import complete_runs
from skillkit.evals.triggers.plan import plan_triggers
from skillkit.evals.wording import MODEL_WRITTEN
from skillkit.model.items import text_of
from skillkit.sandbox.egress import NetworkPolicy
from tests.support.agents import installed
from tests.support.containers import isolation_for
from tests.support.endpoint import as_json, call, outputs, say, shell
from tests.support.skills import make_skill
from tests.support.wheels import write_wheel

ENTRY = re.compile(r"<description>(.*?)</description>\n<location>(.*?)</location>")
VAGUE, REWORDED = "Handles sales tables.", "Handles sales tables, quarterly revenue charts."
SHOULD, SHOULD_NOT = ["Summarise sales tables", "Draw quarterly revenue charts"], ["Tell jokes"]
BOTH, OWN = "Chart sales revenue", "Go with what you came with"


def words(text):
    return set(re.findall(r"\w{5,}", text.lower()))


def best_matches(prompt, descriptions):
    scores = {key: len(words(prompt) & words(text)) for key, text in descriptions.items()}
    return [key for key, score in scores.items() if score == max(scores.values()) > 0]


def chooser(body):
    """Open each skill whose description shares most words with the request, or else search."""
    prompt = [text_of(item) for item in body["input"] if item.get("role") == "user"][-1]
    found = outputs(body["input"])
    entries = ENTRY.findall("\n".join([*map(text_of, body["input"]), *found]))
    if best := best_matches(prompt, {path: text for text, path in entries}):
        return [shell(f"cat {path}") for path in best]
    can_search = any(tool.get("name") == "search_skills" for tool in body["tools"])
    return [call("search_skills", query=prompt) if can_search and not found else say("No.")]


def sales(parent, description=VAGUE, should=SHOULD, should_not=SHOULD_NOT, **more):
    cases = yaml.safe_dump({"triggers": {"should": should, "should_not": should_not}, **more})
    return make_skill(parent, "sales", description=description, files={"evals/cases.yaml": cases})


@pytest.fixture(autouse=True)
def _set_up(endpoint, monkeypatch):
    monkeypatch.setenv("SKILLKIT_SANDBOX", isolation_for("bubblewrap").backend)
    endpoint.script(chooser)
    handler = signal.getsignal(signal.SIGTERM)  # The command sets it for the whole process.
    yield
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def skill(tmp_path):
    make_skill(tmp_path, "plotter", description="Makes revenue charts.")
    return sales(tmp_path)


def invoke(*args, code=0):
    arguments = ["eval", "--triggers", "--trials=1", *map(str, args)]
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


def report_of(*args, code=0):
    return json.loads(invoke(*args, "--json", code=code).stdout)


def takers(report):
    return [[trial["taken_by"] for trial in case["trials"]] for case in report["cases"]]


@pytest.mark.slow
def test_the_report_names_the_competitor_that_took_a_request(skill, endpoint):
    done = invoke(skill, "--min-pass=90%", code=1)

    rows = [re.split(" {2,}", row) for row in done.stdout.splitlines() if row.startswith("should")]
    assert rows == [
        ["should-1", "sales", "sales 1/1", "ok", SHOULD[0]],
        ["should-2", "sales", "plotter 1/1", "missed", SHOULD[1]],
        ["should-not-1", "not sales", "no skill 1/1", "ok", SHOULD_NOT[0]],
    ]
    assert "plotter took should-2 from sales.\n  plotter: Makes revenue charts." in done.stdout
    assert "precision 100% (1/1), recall 50% (1/2)" in done.stdout
    assert "The model was scripted" in done.stdout
    assert "66.7%, is below --min-pass 90.0%" in done.stderr
    assert len(endpoint.requests) == 3  # Each trial stopped at its first use of a skill.


@pytest.mark.slow
def test_rewording_wins_the_request_back_but_is_no_eval_result(skill, tmp_path):
    sales(tmp_path, REWORDED)
    report = report_of(skill, "--min-pass=100%", "--trials=2")

    assert takers(report) == [[["sales"]] * 2, [["sales"]] * 2, [[]] * 2]
    assert (report["rate"], report["triggering"]["recall"], report["scripted"]) == (1, 1, True)
    assert not list(complete_runs(read_folder(skill).digest))


@pytest.mark.slow
def test_skills_opened_in_one_step_are_all_reported(skill, tmp_path):
    sales(tmp_path, should=[BOTH], should_not=["Paint tables"])
    printed = invoke(skill).stdout

    assert "plotter + sales 1/1" in printed
    assert "plotter was opened along with sales for should-1." in printed
    assert "sales took should-not-1, which it should not." in printed
    assert "precision 50% (1/2), recall 100% (1/1)" in printed


@pytest.mark.slow
def test_skill_creators_queries_work_with_no_competitor(tmp_path):
    skill = make_skill(tmp_path, "sales", description=VAGUE)
    queries = [{"query": prompt, "should_trigger": True} for prompt in SHOULD]
    (tmp_path / "queries.json").write_text(json.dumps(queries))
    done = invoke(skill, "--cases", tmp_path / "queries.json")

    assert "No skill took query-2, which sales should." in done.stdout
    assert "sales has no competitor" in done.stderr


@pytest.mark.slow
def test_among_hundreds_the_skill_is_found_by_search(tmp_path, endpoint):
    for number in range(200):
        make_skill(tmp_path / "many", f"other-{number}", description=f"Waters plant {number}.")
    done = invoke(sales(tmp_path), "--among", tmp_path / "many", "--case=should-1", "--json")
    report = json.loads(done.stdout)

    assert (takers(report), len(report["competitors"])) == ([[["sales"]]], 200)
    assert report["cases"][0]["trials"][0]["steps"] == 2
    assert VAGUE not in json.dumps(endpoint.requests[0])  # It gets no better place than its name's.
    assert "too many for skillkit's catalog" in done.stderr


@pytest.mark.slow
def test_a_trial_sees_no_evals_and_gets_no_access(tmp_path, endpoint, monkeypatch):
    monkeypatch.setenv("PLOT_KEY", "hunter2")
    asks = "  skillkit-network: 127.0.0.1:9\n  skillkit-secrets: PLOT_KEY@127.0.0.1:9\n"
    # This competitor is the repository's top folder, so the skill's cases lie within it.
    top = make_skill(tmp_path, "top", files={"evals/cases.yaml": "", ".git/HEAD": ""})
    (top / "SKILL.md").write_text(f"---\nname: top\ndescription: Plots.\nmetadata:\n{asks}---\nGo.")
    skill = sales(top / "skills")
    look = "cd /; find skill? -name '*.yaml' -o -name '*.md'; echo key=$PLOT_KEY proxy=$HTTP_PROXY"
    endpoint.script([shell(look)], [say("No.")])
    done = invoke(skill, "--case=should-1")

    [seen] = outputs(endpoint.requests[-1]["input"])
    assert "skills/top/SKILL.md" in seen
    assert "yaml" not in seen
    assert "key= proxy=\n" in f"{seen}\n"
    assert "PLOT_KEY" not in done.stderr


@pytest.mark.slow
def test_an_agent_that_wanders_is_stopped(skill, endpoint):
    endpoint.script(lambda _: [shell("ls /skills")])
    printed = invoke(skill, "--case=should-1").stdout

    assert len(endpoint.requests) == 4
    assert "1 of 1 trials were stopped before" in printed


@pytest.mark.slow
def test_errors_count_as_neither_and_the_budget_stops_the_run(skill, endpoint):
    endpoint.script(as_json({"error": {"message": "bad key"}}, 401), chooser)
    report = report_of(skill, "--jobs=1", "--max-tokens=100", code=1)

    assert "bad key" in report["cases"][0]["trials"][0]["error"]
    assert takers(report)[1:] == [[["plotter"]], []]
    assert (report["missing"], report["rate"], report["triggering"]["misses"]) == (2, 0, 1)


@pytest.mark.slow
def test_a_case_has_its_files_but_only_its_trigger_is_checked(tmp_path, endpoint):
    checks = [{"skill_used": True}, {"expect": "It is polite."}]
    cases = [
        {"name": "filed", "prompt": "Go.", "files": ["evals/a.csv"], "checks": checks},
        {"name": "other", "prompt": "Go.", "checks": checks[1:]},
    ]
    skill = sales(tmp_path, should=[], should_not=[], cases=cases)
    (skill / "evals/a.csv").write_text("north,12\n")
    endpoint.script([shell("cat a.csv")], [shell("cat /skills/sales/SKILL.md")])

    assert takers(report_of(skill)) == [[["sales"]]]
    assert len(endpoint.requests) == 2
    assert "north,12" in outputs(endpoint.requests[1]["input"])[0]


@pytest.mark.slow
def test_each_agent_has_its_own_run_and_a_draft_is_labelled(skill, tmp_path):
    sales(tmp_path, should_not=[], **{DRAFT_MARK: True})
    agents = ["--agent=skillkit", "--agent=skillkit=other", "--case=should-1"]
    runs = report_of(skill, *agents)["runs"]

    assert [(run["model"], run["scripted"]) for run in runs] == [
        ("scripted", True),
        ("other", False),
    ]
    done = invoke(skill, *agents, "--max-tokens=500000")
    assert done.stdout.count(MODEL_WRITTEN) == 2
    assert "--max-tokens covers each agent, so 1,000,000 in all" in done.stderr


@pytest.mark.slow
def test_a_setup_gets_the_packages_that_are_granted_to_the_skill(tmp_path, wheels):
    write_wheel(wheels, "tally", files={"tally.py": ""})
    case = {"name": "made", "prompt": SHOULD[0], "checks": [{"skill_used": True}]}
    skill = sales(tmp_path, cases=[case | {"setup": "python3 -I -c 'import tally'"}])
    (skill / "requirements.txt").write_text("tally\n")

    assert "add --install-deps" in invoke(skill, "--case=made", code=1).stderr
    invoke(skill, "--case=made", "--install-deps")
    assert takers(report_of(skill))[0] == [["sales"]]


@pytest.mark.slow
def test_an_interrupted_run_shows_what_it_found(skill, endpoint):
    def interrupt(body):
        os.kill(os.getpid(), signal.SIGTERM)
        return chooser(body)

    endpoint.script(chooser, interrupt)
    printed = invoke(skill, "--jobs=1", code=130).stdout

    assert "sales 1/1" in printed
    assert "Incomplete: " in printed


def test_python_cannot_give_a_trial_hosts_or_packages_either(skill):
    given = ContainerOptions(network=NetworkPolicy(["127.0.0.1:9"]), install_deps=True)
    container = plan_triggers(skill, container=given, with_packages=["six"]).container

    assert not any([container.network, container.install_deps, container.packages])


@pytest.mark.parametrize(
    "flag", ["--junit=a.xml", "--html=a.html", "--resume", "--against=x", "--grant"]
)
def test_a_flag_with_no_meaning_here_is_refused(skill, flag):
    refusal = f"{flag.partition('=')[0]} does not go with --triggers"
    assert refusal in invoke(skill, flag, code=2).stderr


def test_cases_must_say_whether_to_trigger(tmp_path):
    cases = [{"name": "plain", "prompt": "Go.", "checks": [{"file_exists": "a"}]}]
    skill = sales(tmp_path, should=[], should_not=[], cases=cases)

    assert "no case says whether sales should be used" in invoke(skill, code=1).stderr
    assert "the case plain has no skill_used" in invoke(skill, "--case=plain", code=1).stderr


def test_a_skill_that_no_model_may_choose_is_refused(skill):
    text = (skill / "SKILL.md").read_text()
    (skill / "SKILL.md").write_text(text.replace("name:", "disable-model-invocation: true\nname:"))

    assert "a model may not choose sales" in invoke(skill, code=1).stderr


def vendors_chooser(body):
    """Choose as `chooser` does, from the `- name: description` lines of a vendor's catalog."""
    text = "\n".join(map(text_of, body["input"]))
    listed = dict(re.findall(r"^- (sales|plotter): (.*)", text, re.MULTILINE))
    prompt = next(each for each in (*SHOULD, *SHOULD_NOT, BOTH, OWN) if each in text)
    names = [*listed] if prompt == BOTH else best_matches(prompt, listed)
    if any(tool.get("name") == "Skill" for tool in body["tools"]):
        calls = [call("Skill", skill=name) for name in (["dataviz"] if prompt == OWN else names)]
    else:
        folders = [".system/imagegen"] if prompt == OWN else names
        calls = [
            call("exec_command", cmd=f"cat /home/agent/.codex/skills/{it}/SKILL.md")
            for it in folders
        ]
    return calls or [say("No.")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "by_description", "own"),
    # Codex lists only the names and paths of skills.
    [("codex", "no skill", "codex:imagegen"), ("claude", "plotter", "claude:dataviz")],
)
def test_a_real_agent_chooses_from_its_own_catalog(
    agent, by_description, own, skill, tmp_path, endpoint, monkeypatch
):
    monkeypatch.setenv("PATH", str(installed(agent)), prepend=os.pathsep)
    sales(tmp_path, should=[*SHOULD, BOTH, OWN])
    endpoint.script(vendors_chooser)
    printed = invoke(skill, "--agent", agent, "--base-url", endpoint.url, "--jobs=2").stdout

    taken_by = re.findall(r"  (\S+(?: \S+)*) 1/1  ", printed)
    assert taken_by == ["sales", by_description, "plotter + sales", own, "no skill"]
    assert "5 trials, 550 tokens" in printed  # Each made one request.
    assert f"{own}: (This skill is built into {agent}.)" in printed
    assert ("left out all or part of the description" in printed) == (agent == "codex")
    assert ("The description to reword" in printed) == (agent == "claude")
