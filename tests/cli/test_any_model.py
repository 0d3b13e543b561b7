"""The commands on each API, with a scripted model behind a real endpoint, and real sandboxes."""

import json

import pytest

from skillkit.config.endpoints import ROUTES
from skillkit.model import items
from tests.support import needs
from tests.support.apis import APIS, thought
from tests.support.command import CHECKOUT
from tests.support.endpoint import as_json, demo_script, outputs, say, shell

pytestmark = pytest.mark.slow
each_api = pytest.mark.parametrize("api", APIS)


@pytest.fixture(autouse=True)
def _bubblewrap(monkeypatch):
    needs.program("bwrap")
    monkeypatch.setenv("SKILLKIT_SANDBOX", "bubblewrap")


def routes(endpoint):
    return {path.removeprefix("/v1/") for path in endpoint.paths}


@each_api
def test_the_demos_task(skillkit, endpoint, tmp_path, api):
    endpoint.script(demo_script)
    assert "Sales fell for" in skillkit("demo", "--api", api).stdout
    assert "<svg" in (tmp_path / "skillkit-demo/run-1/report.html").read_text()
    assert routes(endpoint) == {ROUTES[api]}


@each_api
def test_an_eval(skillkit, endpoint, api):
    endpoint.script(demo_script)
    skill = CHECKOUT / "example-skills/sales-report"
    report = skillkit.json("eval", skill, "--api", api, "--trials=1", "--json")
    assert report["candidate"]["passes"] > report["baseline"]["passes"]
    assert not any(trial["error"] for trial in report["results"])
    assert routes(endpoint) == {ROUTES[api]}


def test_one_thread_moves_through_every_api_and_back(skillkit, endpoint):
    resume = ()
    for api in (*APIS, "chat"):
        reasoning = thought(f"On {api}.", f"signed-by-{api}")
        endpoint.script([reasoning, shell(f"echo {api} | tee -a log")], [say(f"Did {api}.")])
        assert skillkit("run", *resume, "--api", api, "Go.").stdout == f"Did {api}.\n"
        sent = endpoint.requests[-1]["input"]
        assert {i["encrypted_content"] for i in sent if i["type"] == "reasoning"} == {
            f"signed-by-{api}"
        }
        resume = "--resume", "last"
    assert [output.split()[-1] for output in outputs(sent)] == [*APIS, "chat"]
    assert len(skillkit.json("threads", "list", "--json")["threads"]) == 1

    skillkit("run", *resume, "And?")
    assert endpoint.paths[-1] == "/v1/chat/completions"


@pytest.mark.parametrize(
    ("key", "address", "path", "model"),
    [
        ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "/v1/messages", "claude-"),
        ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "/v1beta/openai/chat/completions", "gemini-"),
    ],
)
def test_a_vendors_key_alone_is_enough(skillkit, endpoint, key, address, path, model):
    env = {"OPENAI_BASE_URL": "", "SKILLKIT_MODEL": "", key: "the-vendors-key"}
    done = skillkit("run", "Go.", env=env | {address: endpoint.url.removesuffix("/v1")})
    assert (done.stdout, endpoint.paths) == ("Done.\n", [path])
    assert endpoint.requests[0]["model"].startswith(model)
    assert f"Using {endpoint.requests[0]['model']} at 127.0.0.1, as {key} is set" in done.stderr
    assert endpoint.headers[0]["Authorization"] == "Bearer the-vendors-key"


def test_a_key_that_appears_later_takes_no_thread_to_its_vendor(skillkit, endpoint, monkeypatch):
    root = endpoint.url.removesuffix("/v1")
    local = json.loads(skillkit("run", "--json", "Go.").stdout.splitlines()[0])["thread_id"]
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("SKILLKIT_MODEL")
    env = {"GEMINI_API_KEY": "k", "GOOGLE_GEMINI_BASE_URL": root, "ANTHROPIC_BASE_URL": root}
    skillkit("run", "Go.", env=env)

    env["ANTHROPIC_API_KEY"] = "k"
    skillkit("run", "--resume", "last", "And?", env=env)
    refused = skillkit("run", "--resume", local, "And?", env=env, code=1)
    assert "ran on scripted" in refused.stderr
    assert "messages" not in routes(endpoint)
    skillkit("run", "--resume", local, "--model", "claude-opus", "And?", env=env)
    assert endpoint.paths[-1] == "/v1/messages"


def test_a_quoted_key_is_printed_nowhere(skillkit, endpoint):
    endpoint.script(as_json({"error": {"message": "Incorrect key: sk-my-secret."}}, 401))
    done = skillkit("run", "--json", "Go.", env={"OPENAI_API_KEY": "sk-my-secret"}, code=1)
    assert "sk-my-secret" not in done.stdout + done.stderr
    assert "Incorrect key: [hidden]." in done.stdout


def test_commentary_is_no_answer(skillkit, endpoint):
    aside, answer = say("I will look.") | {"phase": "commentary"}, say("Seven.")
    replies = [[aside], [aside, answer | {"phase": "final_answer"}]]
    endpoint.script(*replies)
    done = skillkit("run", "Go.")
    assert (done.stdout, done.stderr.count("I will look.")) == ("Seven.\n", 2)
    assert aside in endpoint.requests[1]["input"]

    endpoint.script(*replies)
    events = map(json.loads, skillkit("run", "--json", "Go.").stdout.splitlines())
    phases = [event["item"]["phase"] for event in events if "item" in event]
    assert phases == ["commentary", "commentary", "final_answer"]

    endpoint.script([aside])
    assert "only commentary, again and again" in skillkit("run", "Go.", code=1).stderr


@each_api
def test_doctor_has_the_model_call_a_tool(skillkit, endpoint, api):
    endpoint.script([thought("Hm.", "c2ln"), shell("echo ready")], [say("It printed ready.")])
    report = skillkit("doctor", "--api", api, "--call-model").stdout
    assert f"called a tool and took its result, over {api}" in report
    assert items.open_calls(endpoint.requests[1]["input"]) == []


@pytest.mark.parametrize(
    ("replies", "said"),
    [
        ([as_json({"detail": "Not Found"}, 404)], "try --api chat or --api messages"),
        ([[say("I cannot run commands.")]], "called no tool; it said 'I cannot run commands.'"),
        ([[shell("") | {"arguments": "{oops"}]], "a call that cannot be run: shell({oops)"),
        ([[shell("echo ready")], as_json({"error": "No tool role."}, 500)], "500: No tool role."),
    ],
)
def test_doctor_says_what_is_wrong_with_a_tool_call(skillkit, endpoint, replies, said):
    endpoint.script(*replies)
    assert "--call-model" in skillkit("doctor").stdout
    assert not endpoint.requests
    assert said in skillkit("doctor", "--call-model", code=1).stdout
