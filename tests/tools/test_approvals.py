"""Who is asked about what, with commands in a real sandbox."""

import asyncio

import pytest

from skillkit.errors import ConfigError
from skillkit.tools import (
    ApprovalRequest,
    Approvals,
    Arguments,
    FunctionTool,
    JobTool,
    NativeShellTool,
    PlanTool,
    RequestNetworkTool,
    ShellTool,
    ToolError,
    events,
)

pytestmark = pytest.mark.anyio


class User:
    def __init__(self, answer):
        self.answer = answer
        self.asked = []

    async def __call__(self, request):
        self.asked.append(request)
        return self.answer


class Echo(FunctionTool):
    name, description, arguments = "mcp__notes__echo", "", Arguments

    async def run(self, arguments, call_id, emit):
        return "called"


@pytest.mark.parametrize(
    ("mode", "confirm", "answer", "questions", "refusal"),
    [
        ("never", None, False, 0, None),
        ("never", "It deletes.", True, 0, "switched off"),
        ("on-request", None, False, 0, None),
        ("on-request", " ", False, 0, None),
        ("on-request", "It deletes.", True, 1, None),
        ("on-request", "It deletes.", False, 1, "said no"),
        ("on-request", "It deletes.", None, 0, "nobody to ask"),
        ("always", None, True, 1, None),
        ("always", None, False, 1, "said no"),
        ("always", None, "no", 1, "said no"),
        ("always", None, None, 0, "nobody to ask"),
    ],
)
async def test_a_command_runs_only_as_the_mode_and_the_user_allow(
    caller, jobs, tmp_path, mode, confirm, answer, questions, refusal
):
    user = User(answer)
    shell = Approvals(mode, None if answer is None else user).guard(ShellTool(jobs))
    result = await caller.use(shell, command="touch ran", confirm=confirm, wait_seconds=60)
    assert [(r.kind, r.subject, r.reason) for r in user.asked] == questions * [
        ("command", "touch ran", confirm or "")
    ]
    assert (tmp_path / "ran").exists() == (refusal is None)
    assert shell.definition == ShellTool(jobs).definition
    if refusal:
        (declined,) = caller.events
        assert (declined.tool, declined.subject) == ("shell", "touch ran")
        assert refusal in declined.reason
        assert result.startswith(f"Declined: {declined.reason}.")


@pytest.mark.parametrize("tool", [ShellTool, NativeShellTool])
async def test_a_native_call_is_one_question_that_sets_its_commands_apart(
    caller, jobs, tmp_path, tool
):
    user = User(False)
    shell = Approvals("always", user).guard(tool(jobs))
    item = await caller.natively(shell, "echo '", "touch ran")
    assert [request.subject for request in user.asked] == [
        "# 1 of 2, in a new shell\necho '\n# 2 of 2, in a new shell\ntouch ran"
    ]
    assert item["type"] == "shell_call_output"
    assert item["output"][0]["stderr"].startswith("Declined")
    assert not (tmp_path / "ran").exists()


async def test_input_to_a_job_needs_approval_and_waiting_for_it_does_not(caller, jobs):
    user = User(False)
    job = Approvals("always", user).guard(JobTool(jobs))
    await caller.shell("sh", stdin=True, wait_seconds=0)
    assert (await caller.use(job, id=1, input="echo first\n")).startswith("Declined")
    assert (await caller.use(job, id=1, wait_seconds=0)).startswith("Still running")
    assert user.asked == [ApprovalRequest("input", "echo first\n", "For job 1: sh")]
    user.answer = True
    result = await caller.use(job, id=1, input="echo second\n", close_input=True)
    assert result == "Exit code: 0\nsecond\n"


async def test_nobody_is_asked_about_a_call_that_could_not_run(caller, jobs):
    user = User(True)
    guard = Approvals("always", user).guard
    with pytest.raises(ToolError, match="command: Field required"):
        await caller.use(guard(ShellTool(jobs)), cmd="ls")
    with pytest.raises(ToolError, match="no job 7"):
        await caller.use(guard(JobTool(jobs)), id=7, input="ls\n")
    assert not user.asked


async def test_an_mcp_call_is_asked_about_only_under_always_and_a_plan_never(bare_caller):
    user = User(False)
    for mode in ("never", "on-request"):
        assert await bare_caller.use(Approvals(mode, user).guard(Echo())) == "called"
    guard = Approvals("always", user).guard
    assert await bare_caller.use(guard(PlanTool()), plan=[]) == "Plan updated."
    assert (await bare_caller.use(guard(Echo()), text="hi")).startswith("Declined")
    assert [(r.kind, r.subject) for r in user.asked] == [
        ("tool", 'mcp__notes__echo {"text": "hi"}')
    ]


async def test_questions_come_one_at_a_time_and_an_interrupted_one_frees_the_next(bare_caller):
    questions, answers = asyncio.Queue(), asyncio.Queue()

    async def ask(request):
        questions.put_nowait(request.subject)
        return await answers.get()

    tool = Approvals("always", ask).guard(Echo())
    first, second = (asyncio.create_task(bare_caller.use(tool, n=n)) for n in (1, 2))
    assert (await questions.get()).endswith('{"n": 1}')
    await asyncio.sleep(0)
    assert questions.empty()
    first.cancel()
    assert (await questions.get()).endswith('{"n": 2}')
    answers.put_nowait(True)
    assert await second == "called"
    assert first.cancelled()


def test_a_mistyped_mode_is_refused():
    with pytest.raises(ConfigError, match="'Always'"):
        Approvals("Always")


def network_tool(mode, user):
    granted = []

    async def grant(host):
        granted.append(host)

    return RequestNetworkTool(Approvals(mode, user), grant), granted


@pytest.mark.parametrize(
    ("given", "host"),
    [
        (" API.Example.test. ", "api.example.test"),
        ("example.test:443", "example.test"),
        ("https://example.test:8443/data?page=2", "example.test"),
        ("ex\N{CYRILLIC SMALL LETTER A}mple.test", "xn--exmple-4nf.test"),
    ],
)
async def test_the_host_granted_is_the_one_shown_and_is_asked_for_once(bare_caller, given, host):
    user = User(True)
    tool, granted = network_tool("on-request", user)
    for _ in range(2):
        assert host in await bare_caller.use(tool, host=given, reason="For the data.")
    assert [(r.kind, r.subject, r.reason) for r in user.asked] == [
        ("network", host, "For the data.")
    ]
    assert granted == [host]


@pytest.mark.parametrize(
    ("mode", "user"), [("never", User(True)), ("on-request", None), ("always", User(False))]
)
async def test_no_host_is_granted_without_a_yes(bare_caller, mode, user):
    tool, granted = network_tool(mode, user)
    assert (await bare_caller.use(tool, host="example.test", reason="")).startswith("Declined")
    assert [type(event) for event in bare_caller.events] == [events.CallDeclined]
    assert not granted


@pytest.mark.parametrize(
    "host", ["", "*", "*.example.test", "a.test b.test", "https://a.test@b.test", "http://["]
)
async def test_only_one_plain_host_can_be_requested(bare_caller, host):
    user = User(True)
    tool, granted = network_tool("always", user)
    with pytest.raises(ToolError, match="one host"):
        await bare_caller.use(tool, host=host, reason="")
    assert not user.asked
    assert not granted
