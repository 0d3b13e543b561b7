"""Trials in the real Codex and Claude Code. The model is a script behind a loopback endpoint.

Each program runs only in skillkit's sandbox, whose network has nothing but loopback.
"""

import json
import os
import re
import shutil
import tempfile
from contextlib import aclosing
from pathlib import Path

import pytest
import yaml

from skillkit.agent import AgentOptions, ContainerOptions, RunLimits
from skillkit.errors import SkillkitError
from skillkit.evals.agents.choice import choose_agent
from skillkit.evals.agents.protocol import Ended, Recorded, Spent, Task, Used
from skillkit.loader import Skills, load
from skillkit.sandbox.egress import NetworkPolicy, Secret, route
from tests.sandbox.backends.conftest import docker_on_podman
from tests.support.agents import installed
from tests.support.containers import bubblewrap_as_nobody, isolation_for
from tests.support.endpoint import ScriptedEndpoint, as_json, call, outputs, say
from tests.support.skills import make_skill
from tests.support.wheels import write_wheel

pytestmark = [pytest.mark.slow, pytest.mark.anyio]

KEY = "sk-real-0123456789abcdef"
STEPS = "Run `sh count.sh` from this skill's folder, in the workspace.\n"
CHECKS = [{"skill_used": True}, {"file_matches": {"path": "count.txt", "pattern": "3"}}]


@pytest.fixture(params=["codex", "claude"])
def name(request, endpoint, monkeypatch):
    monkeypatch.setenv("PATH", str(installed(request.param)), prepend=os.pathsep)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("SKILLKIT_SANDBOX", isolation_for("bubblewrap").backend)
    return request.param


def command(name, text):
    if name == "codex":
        return call("exec_command", cmd=text, yield_time_ms=30_000)
    return call("Bash", command=text)


def running(name, text):
    """A model that runs `text`, and answers with what it printed."""
    return lambda body: [say(seen[-1]) if (seen := outputs(body["input"])) else command(name, text)]


def following(name):
    """A model that opens the skill where the agent offers it, and does what the skill says."""

    def reply(body):
        sent, seen = json.dumps(body), outputs(body["input"])
        if "- counter:" not in sent:
            return [say("I cannot count.")]
        if name == "codex":
            folder = re.search(r"`r0` = `(.*?)`", sent)[1] + "/counter"
            opening = command(name, f"cat {folder}/SKILL.md")
        else:
            folder = "".join(re.findall(r"Base directory for this skill: ([\w/.]+)", sent))
            opening = call("Skill", skill="counter")
        if not (script := re.search(r"Run `sh (\S+)`", sent)):
            return [opening]
        return [say(seen[-1]) if len(seen) > 1 else command(name, f"sh {folder}/{script[1]}")]

    return reply


def counter(parent, script="wc -w < words.txt | tee count.txt\n", **case):
    case = {
        "name": "counts",
        "prompt": "Count.",
        "files": ["evals/words.txt"],
        "checks": CHECKS,
    } | case
    files = {
        "count.sh": script,
        "evals/words.txt": "one two three\n",
        "evals/cases.yaml": yaml.safe_dump({"cases": [case]}),
    }
    return make_skill(parent, "counter", body=STEPS, files=files)


async def work(name, workspace, *, container=None, limits=None, **task):
    container = container or ContainerOptions(backend="bubblewrap")
    agent = choose_agent(name, container, {})
    usual = {"prompt": "Go.", "skills": Skills()}
    options = AgentOptions(limits=limits or RunLimits(seconds=120))
    task = Task(workspace=workspace, container=container, options=options, **usual | task)
    async with aclosing(agent.work(task)) as reports:
        return [report async for report in reports]


def of_kind(kind, reports):
    return [report for report in reports if isinstance(report, kind)]


def test_a_working_skill_is_better_than_none_and_a_broken_one_worse(name, endpoint, skillkit):
    endpoint.script(following(name))
    working = counter(skillkit.cwd / "working")
    broken = counter(skillkit.cwd / "broken", "wc -l < words.txt | tee count.txt\n")
    flags = ("--agent", name, "--trials", 4, "--jobs", 2, "--json")

    better = skillkit.json("eval", working, *flags)
    worse = skillkit.json("eval", broken, "--against", working, *flags)

    assert (better["difference"]["verdict"], worse["difference"]["verdict"]) == ("better", "worse")
    aided = next(trial for trial in better["results"] if trial["arm"] == "candidate")
    assert (aided["skill_used"], aided["steps"], aided["tokens"]) == (True, 3, 330)
    assert outputs(aided["transcript"])[-1].split()[-1] == aided["answer"].split()[-1] == "3"


async def test_the_key_is_nowhere_in_the_sandbox_though_the_endpoint_gets_it(
    name, endpoint, tmp_path
):
    # Each search also looks for a planted value, which shows that it could have found the key.
    search = """
        mark='sk-[a-z]*-[0-9a-f]\\{16\\}'; echo $PLANTED > ~/planted
        echo env $(env | grep -o $mark | sort -u)
        echo proc $(cat /proc/[0-9]*/{environ,cmdline} 2>/dev/null | grep -ao $mark | sort -u)
        echo files $(grep -rhao $mark ~ /tmp /etc /dev/shm . 2>/dev/null | sort -u)
    """
    planted = "sk-planted-aaaaaaaaaaaaaaaa"

    async def plant(container):
        container.sandbox.set_environment({"PLANTED": planted})

    def echo(body):
        return [say(f"{outputs(body['input'])[-1]}\nYour key: {endpoint.authorization}")]

    endpoint.script([command(name, search)], echo)
    answer = (await work(name, tmp_path, prepare=plant))[-1].answer

    assert endpoint.authorization == f"Bearer {KEY}"
    assert {f"{place} {planted}" for place in ("env", "proc", "files")} <= {*answer.splitlines()}
    assert "Your key: Bearer skillkit-placeholder-" in answer
    assert KEY not in answer


async def test_only_a_granted_server_is_reached(name, endpoint, tmp_path):
    with ScriptedEndpoint() as granted, ScriptedEndpoint() as other:
        attempts = [
            f"curl -s -m 5 {flags} -d '{{}}' {server.url}/hello"
            for server in (granted, other, endpoint)
            for flags in ("", "--noproxy '' -x $http_proxy")
        ]
        endpoint.script(running(name, "; ".join([*attempts, "echo token $MY_TOKEN"])))
        address = f"127.0.0.1:{granted.server_port}"
        network = NetworkPolicy(secrets=[Secret("MY_TOKEN", address, "a-skill's-secret")])
        container = ContainerOptions(backend="bubblewrap", network=network)
        ended = (await work(name, tmp_path, container=container))[-1]

    assert (granted.paths, other.paths) == (["/v1/hello"] * 2, [])
    assert "/v1/hello" not in endpoint.paths
    assert "token skillkit-placeholder-" in ended.answer


def test_a_trial_has_its_case_and_packages_and_nothing_of_the_user(
    name, endpoint, skillkit, user_home, wheels
):
    for folder in (".codex", ".claude", ".agents"):
        make_skill(user_home / folder / "skills", "users-own")
        for file in ("AGENTS.md", "CLAUDE.md"):
            (user_home / folder / file).write_text("users-own instructions")
    (user_home / ".codex/config.toml").write_text('developer_instructions = "users-own"')
    (user_home / ".claude/settings.json").write_text('{"env": {"MINE": "users-own"}}')
    write_wheel(wheels, "tally", files={"tally.py": "WORD = 'installed'"})
    checks = [{"command": 'test "$(ls -A | xargs)" = "made words.txt"'}]
    case = {"env": {"API_KEY": "from-env"}, "setup": "echo from-setup > made", "checks": checks}
    skill = counter(skillkit.cwd, **case)
    (skill / "requirements.txt").write_text("tally\n")
    shown = "echo $API_KEY $(cat made) $(python3 -c 'import tally; print(tally.WORD)') $MINE"
    endpoint.script(running(name, f"{shown}; find -L /skills ~ -name cases.yaml"))
    homes = {"CODEX_HOME": f"{user_home}/.codex", "CLAUDE_CONFIG_DIR": f"{user_home}/.claude"}

    flags = ("--agent", name, "--trials", 1, "--install-deps", "--json")
    report = skillkit.json("eval", skill, *flags, env=homes)

    for trial in report["results"]:
        assert trial["passed"]
        assert "from-env from-setup installed" in trial["answer"]
        assert "cases.yaml" not in trial["answer"]
    sent = json.dumps(endpoint.bodies)
    assert "- counter:" in sent
    assert "users-own" not in sent


async def test_a_prompt_that_names_a_skill_uses_it_before_any_request(name, endpoint, tmp_path):
    skills = load(counter(tmp_path), make_skill(tmp_path))
    prompt = {"codex": "Use $counter.", "claude": "/counter now"}[name]
    reports = await work(name, tmp_path, skills=skills, prompt=prompt, stop_at_use=True)
    assert (of_kind(Used | Spent | Ended, reports), endpoint.requests) == ([Used("counter")], [])


async def test_an_agent_stops_after_the_step_that_uses_a_skill(name, endpoint, tmp_path):
    endpoint.script(following(name))
    skills = load(counter(tmp_path), make_skill(tmp_path))
    reports = await work(name, tmp_path, skills=skills, stop_at_use=True)
    assert of_kind(Used | Spent | Ended, reports) == [Spent(110, 1), Used("counter")]


@pytest.mark.parametrize("name", ["codex"], indirect=True)
async def test_a_model_that_calls_tools_from_code_works(name, endpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("SKILLKIT_MODEL", "gpt-6-sol")
    code = "await tools.exec_command({cmd: 'echo $((6 * 7))'})"
    calling = {"type": "custom_tool_call", "call_id": "1", "name": "exec", "input": code}
    endpoint.script([calling], [say("Done.")])
    recorded = of_kind(Recorded, await work(name, tmp_path))
    assert outputs(item for each in recorded for item in each.items)[0].split()[-1] == "42"
    assert endpoint.headers[0]["x-openai-internal-codex-responses-lite"] == "true"


@pytest.mark.parametrize(
    ("limits", "ending"),
    [(RunLimits(steps=2), "step_limit"), (RunLimits(tokens=200), "token_limit")],
)
async def test_an_agent_that_never_answers_is_stopped(name, endpoint, tmp_path, limits, ending):
    endpoint.script(lambda _: [command(name, "true")])
    reports = await work(name, tmp_path, limits=limits)
    assert (reports[-1].reason, len(endpoint.requests)) == (ending, 2)


@pytest.mark.parametrize("status", [401, 404, 500])
async def test_an_endpoint_that_fails_is_an_error_with_its_reason(
    name, endpoint, tmp_path, monkeypatch, status
):
    monkeypatch.setenv("SKILLKIT_RETRIES", "0" if status == 500 else "4")
    endpoint.script(as_json({"error": {"message": f"no luck with {KEY}"}}, status))
    with pytest.raises(SkillkitError, match=f"{name} failed: .*{status}.*no luck with skillkit-"):
        await work(name, tmp_path)
    assert len(endpoint.requests) == 1


async def test_a_rate_limit_that_names_no_wait_is_waited_out(name, endpoint, tmp_path, monkeypatch):
    monkeypatch.setattr(route, "RETRY_AFTER_SECONDS", 1)
    endpoint.script(as_json({"error": {"message": "Slow down."}}, 429), [say("Done.")])
    assert (await work(name, tmp_path))[-1] == Ended("answered", "Done.")


async def test_nothing_is_lost_of_a_request_for_the_vendor_s_own_model(
    name, endpoint, tmp_path, monkeypatch
):
    model = {"codex": "gpt-6.3-astra", "claude": "claude-opus-5-6"}[name]
    monkeypatch.setenv("SKILLKIT_MODEL", model)
    warnings = []
    ended = (await work(name, tmp_path, on_warning=warnings.append))[-1]
    assert (ended.answer, warnings) == ("Done.", [])


@pytest.mark.parametrize("name", ["claude"], indirect=True)
def test_an_omission_is_warned_of_once_in_a_whole_eval(name, endpoint, skillkit):
    skill = counter(skillkit.cwd, env={"ANTHROPIC_CUSTOM_HEADERS": "X-New: 1"})
    for flags in ((), ("--triggers",)):
        done = skillkit("eval", skill, "--agent", name, "--trials", 2, *flags)
        assert done.stderr.count("warning: claude's headers were not passed on (x-new)") == 1


@pytest.mark.parametrize("name", ["codex"], indirect=True)
def test_two_agents_say_once_what_is_missing_and_each_why_it_failed(name, endpoint, skillkit):
    skill = counter(skillkit.cwd)
    (skill / "requirements.txt").write_text("tally\n")
    endpoint.script(as_json({"error": {"message": "no such key"}}, 401))
    done = skillkit("eval", skill, "--agent=skillkit", "--agent=codex", "--trials=1", code=1)
    assert len(re.findall("warning: .*tally", done.stderr)) == 1
    assert "codex failed: the endpoint answered 401: no such key. Check the key." in done.stderr


@pytest.mark.parametrize("name", ["claude"], indirect=True)
async def test_a_script_that_calls_anthropic_has_its_own_settings(name, endpoint, tmp_path):
    async def prepare(container):
        own = {"ANTHROPIC_BASE_URL": "http://it's $own", "ANTHROPIC_API_KEY": "granted"}
        container.sandbox.set_environment(own)

    endpoint.script(running(name, "env | grep ^ANTHROPIC_ | sort"))
    answer = (await work(name, tmp_path, prepare=prepare))[-1].answer
    assert answer == "ANTHROPIC_API_KEY=granted\nANTHROPIC_BASE_URL=http://it's $own"


@pytest.fixture(params=["unprivileged", "podman", "docker"])
def elsewhere(request, monkeypatch):
    """Yield another sandbox, and a folder that its user may write to."""
    with tempfile.TemporaryDirectory() as name:
        (ground := Path(name)).chmod(0o777)
        if request.param == "docker":
            yield from ((each, ground) for each in docker_on_podman(ground, monkeypatch))
        elif request.param == "podman":
            yield isolation_for("podman"), ground
        else:
            yield bubblewrap_as_nobody(ground, monkeypatch), ground


async def test_an_agent_works_in_each_sandbox(name, endpoint, elsewhere, monkeypatch):
    isolation, ground = elsewhere
    if isolation.backend == "bubblewrap":  # That user cannot enter root's cache.
        copy = ground / "program"
        shutil.copytree(installed(name).parent, copy, symlinks=True)
        monkeypatch.setenv("PATH", str(copy / "bin"), prepend=os.pathsep)
    (workspace := ground / "workspace").mkdir()
    workspace.chmod(0o777)
    endpoint.script(running(name, "echo made | tee file"))
    container = ContainerOptions(backend=isolation.backend, image=isolation.image)

    reports = await work(name, workspace, container=container)

    assert "made" in reports[-1].answer
    assert [path.name for path in workspace.iterdir()] == ["file"]
