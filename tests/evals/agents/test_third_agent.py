"""The shared code, with a small look-alike agent in a real sandbox and a scripted endpoint.

The look-alike runs its prompt as Python, so each test says what an agent or a script tries.
"""

import json
import os
import re
from contextlib import aclosing

import pytest

from skillkit.agent import AgentOptions, ContainerOptions, RunLimits
from skillkit.errors import SkillkitError
from skillkit.evals.agents import choice
from skillkit.evals.agents.program import Answered, Launch, Program
from skillkit.evals.agents.protocol import Ended, Spent, Task
from skillkit.loader import Skills
from tests.support.containers import isolation_for
from tests.support.endpoint import Raw, as_json, sse

pytestmark = [pytest.mark.slow, pytest.mark.anyio]

SCRIPT = """#!/usr/bin/env python3
import json, sys, urllib.request

def post(path="/v1/chat/completions", key=sys.argv[2], method="POST", headers={}, **fields):
    body = json.dumps({"stream": True, "messages": [], **fields}).encode()
    headers = {"Authorization": f"Bearer {key}", **headers}
    request = urllib.request.Request(sys.argv[1] + path, body, headers, method=method)
    try:
        with urllib.request.urlopen(request) as reply:
            return reply.read() and reply.status
    except urllib.error.HTTPError as error:
        return error.code

print(json.dumps({"answer": json.dumps(eval(sys.stdin.read()))}))
"""
THIRD = Program(
    name="third",
    package="@vendor/third",
    native="third-linux-*/third",
    api="chat",
    headers=["third-*"],
    dispensable=["telemetry"],
    profile="gemini",
    skills_folder="/home/agent/.third/skills",
    given_skill=re.compile(r"<activated (\w+)>"),
    launch=lambda connection: Launch([connection.url, connection.key], {}),
    read=lambda event: iter([Answered(event["answer"])]),
)


@pytest.fixture
def work(tmp_path, endpoint, monkeypatch):
    script = tmp_path / "node_modules/@vendor/third/third"
    script.parent.mkdir(parents=True)
    script.write_text(SCRIPT)
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)
    monkeypatch.setitem(choice.PROGRAMS, "third", THIRD)
    (workspace := tmp_path / "workspace").mkdir()
    container = ContainerOptions(backend=isolation_for("bubblewrap").backend)

    async def work(code, settings=None, **limits):
        agent = choice.choose_agent("third", container, settings or {})
        options = AgentOptions(limits=RunLimits(**limits))
        task = Task(
            prompt=code, skills=Skills(), workspace=workspace, container=container, options=options
        )
        async with aclosing(agent.work(task)) as reports:
            return [report async for report in reports if isinstance(report, Spent | Ended)]

    return work


async def test_a_third_agent_needs_only_its_own_description(work):
    assert await work("post()") == [Spent(110, 1), Ended("answered", "200")]


async def test_nothing_but_a_reply_can_be_had_with_the_placeholder(work, endpoint):
    attempts = """[
        post("/v1/files"), post("/v1/chat/completions/../../files"), post(method="DELETE"),
        post(key="another"), post(tools=[{"type": "web_search"}]), post(stream=False),
        post("/v1/chat/completions?a=b", model="dearer", api_base="x", headers={"X-Route": "y"}),
    ]"""
    *_, ended = await work(attempts)
    assert json.loads(ended.answer) == [403] * 6 + [200]
    assert endpoint.paths == ["/v1/chat/completions"]
    assert endpoint.bodies[0].keys() == {"model", "stream", "stream_options", "messages"}
    assert (endpoint.bodies[0]["model"], endpoint.headers[0]["X-Route"]) == ("scripted", None)


async def test_what_does_not_reach_the_endpoint_is_warned_of(work, caplog):
    await work("""[
        post(telemetry=1), post("/v1/compact"), post(tools=[{"type": "web_search"}]),
        post(speed="fast", model="small", headers={"X-New": "1"}), post(headers={"X-New": "2"}),
        [post(**{f"field{number}": 1}) for number in range(9)],
    ]""")
    assert [message.partition(", so it may")[0] for message in caplog.messages] == [
        "third's POST /v1/compact was refused "
        "(only POST /v1/chat/completions is passed on to the model's endpoint)",
        "third's POST /v1/chat/completions was refused "
        "(tools that the vendor runs, such as web search and MCP, are not allowed)",
        "third's fields were not passed on (model, speed)",
        "third's headers were not passed on (x-new)",
        "third's fields were not passed on (field0)",
    ]


async def test_a_profile_s_betas_are_added_to_the_agent_s(work, endpoint):
    settings = {"headers": {"Third-Beta": "long-context", "Third-Team": "ours"}}
    await work("post(headers={'third-beta': 'thinking', 'third-team': 'theirs'})", settings)
    [sent] = endpoint.headers
    assert sent.get_all("third-beta") == ["long-context,thinking"]
    assert sent.get_all("third-team") == ["ours"]


ERROR = {"error": {"message": "too much"}, "instructions": "long " * 500}


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (as_json(ERROR, 429), "answered 429: too much\\s+Lower --jobs"),
        (sse({"type": "response.failed", "response": ERROR}), "no whole reply: too much\\s+Check"),
    ],
    ids=["refusal", "stream"],
)
async def test_a_failure_gives_the_endpoint_s_own_reason(work, endpoint, reply, said):
    endpoint.script(reply)
    with pytest.raises(SkillkitError, match=said):
        await work("sys.exit(post())")


async def test_a_profile_s_query_and_headers_are_added_outside(work, endpoint):
    settings = {"api_key": "the-real-key", "api_key_header": "api-key", "query": {"v": "1"}}
    await work("post()", settings)
    assert endpoint.paths == ["/v1/chat/completions?v=1"]
    assert (endpoint.headers[0]["api-key"], endpoint.authorization) == ("the-real-key", None)


async def test_requests_made_side_by_side_keep_to_the_limit(work, endpoint):
    pool = "__import__('multiprocessing.pool').pool.ThreadPool(8)"
    *_, ended = await work(f"{pool}.map(lambda _: post(), range(8))", steps=3)
    assert (ended.reason, len(endpoint.requests)) == ("step_limit", 3)


async def test_an_agent_that_retries_for_ever_is_stopped(work, endpoint):
    endpoint.script(Raw("<html>Sign in</html>"))
    with pytest.raises(SkillkitError, match="gave no whole reply: <html>Sign in"):
        await work("[post() for _ in range(100)]", {"retries": 1})
    assert len(endpoint.requests) == 5


async def test_an_agent_that_hangs_runs_out_of_time(work):
    assert await work("__import__('signal').pause()", seconds=0.2) == [Ended("time_limit", "")]


async def test_a_crash_is_an_error_even_after_an_answer(work):
    with pytest.raises(SkillkitError, match="third failed: out of memory"):
        await work("""[print('{"answer": "yes"}'), sys.exit("out of memory")]""")
