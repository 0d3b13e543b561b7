import asyncio
import json
import sys
from pathlib import Path

import pytest

from skillkit.config import McpServer, data_dir
from skillkit.tools import ToolError
from skillkit.tools.events import McpCallFinished, McpCallStarted
from skillkit.tools.mcp import connect_mcp, connection
from tests.mcp_tools.helpers import call, is_running, names, plain_server, sdk_server, until
from tests.support.mcp_server import PIXEL

pytestmark = pytest.mark.anyio
FINE = {"content": [{"type": "text", "text": "fine"}]}


async def test_an_sdk_server_from_start_to_stop(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "private")
    async with connect_mcp({"calc": sdk_server(env={"GIVEN": "yes"})}) as mcp:
        assert mcp.warnings == ["MCP tools run outside the sandbox and its network rules: calc"]
        assert names(mcp) == sorted(names(mcp))
        definition = mcp.tools()[0].definition
        assert definition["description"] == "Add two numbers."
        assert definition["parameters"]["required"] == ["a", "b"]

        events = []
        assert await call(mcp, "mcp__calc__add", {"a": 2, "b": 3}, events) == "5"
        about = {
            "call_id": "call_1",
            "server": "calc",
            "tool": "add",
            "arguments": {"a": 2, "b": 3},
        }
        assert events == [
            McpCallStarted(**about),
            McpCallFinished(**about, output="5", failed=False),
        ]

        assert (await call(mcp, "mcp__calc__add", {"a": "two"}, events)).startswith("Error: ")
        assert events[-1].failed
        _, image = await call(mcp, "mcp__calc__picture")
        assert image["image_url"] == f"data:image/png;base64,{PIXEL}"

        meetings = (call(mcp, "mcp__calc__meet", {"first": first}) for first in (True, False))
        assert await asyncio.gather(*meetings) == ["met", "met"]

        await call(mcp, "mcp__calc__grow", {"name": "branch"})
        await until(lambda: "mcp__calc__branch" in names(mcp))
        assert await call(mcp, "mcp__calc__branch") == "new"

        process = json.loads(await call(mcp, "mcp__calc__process"))
    assert process["env"]["GIVEN"] == "yes"
    assert "OPENAI_API_KEY" not in process["env"]
    assert Path(process["cwd"]) == (data_dir() / "mcp").resolve()
    assert not is_running(process["pid"])


async def test_an_older_server_is_paged_and_followed_and_its_noise_is_not_shown(capfd):
    async with connect_mcp({"old": plain_server()}) as mcp:
        assert len(mcp.tools()) == 5
        assert mcp.tools()[0].definition["parameters"] == {"type": "object", "properties": {}}
        assert await call(mcp, "mcp__old__reply", FINE) == "fine"
        assert await call(mcp, "mcp__old__rename", "") == "(no output)"
        await until(lambda: "mcp__old__renamed" in names(mcp))
        assert "mcp__old__rename" not in names(mcp)
    assert capfd.readouterr() == ("", "")


async def test_servers_start_together(tmp_path):
    servers = {
        "a": plain_server(pid_file=tmp_path / "a", wait_for=tmp_path / "b"),
        "b": plain_server(pid_file=tmp_path / "b", wait_for=tmp_path / "a"),
    }
    async with connect_mcp(servers) as mcp:
        assert {tool.server for tool in mcp.tools()} == {"a", "b"}


async def test_cwd_is_where_the_server_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "notes").mkdir()
    async with connect_mcp({"s": plain_server({"cwd": "~/notes"}, pid_file="pid")}):
        assert (tmp_path / "notes" / "pid").exists()


async def test_a_disabled_server_is_not_started(tmp_path):
    server = plain_server({"enabled": False}, pid_file=tmp_path / "pid")
    async with connect_mcp({"off": server}) as mcp:
        assert not mcp.tools()
        assert not mcp.warnings
    assert not (tmp_path / "pid").exists()


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        (McpServer(command="no-such-program -y"), "cannot start 'no-such-program -y': No such"),
        (McpServer(command=sys.executable, args=["-c", "exit('no licence')"]), "\n  no licence"),
        (plain_server({"cwd": "/no/such/folder"}), "/no/such/folder, is not a folder"),
        (plain_server(endless=True), "more than 1,000 tools"),
        (plain_server(tools=[{"name": 7}]), "not valid MCP"),
    ],
)
async def test_a_server_that_cannot_start_is_a_warning_and_the_others_work(server, cause):
    async with connect_mcp({"bad": server, "good": plain_server()}) as mcp:
        failure, notice = mcp.warnings
        assert failure.startswith("MCP server 'bad' is left out: ")
        assert cause in failure
        assert notice.endswith(": good")
        assert await call(mcp, "mcp__good__reply", FINE) == "fine"


async def test_a_server_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(connection, "MIN_START_SECONDS", 0)
    mute = McpServer(command="sh", args=["-c", "cat >/dev/null"], timeout=0.1)
    async with connect_mcp({"mute": mute}) as mcp:
        assert mcp.warnings == ["MCP server 'mute' is left out: it was not ready in 0.1 s"]


async def test_failed_calls_are_results_and_the_server_stays_usable():
    async with connect_mcp({"s": plain_server()}) as mcp:
        assert await call(mcp, "mcp__s__refuse") == "Error: MCP server 's': not today"
        assert "not valid MCP" in await call(mcp, "mcp__s__reply", {"content": 7})
        for arguments in ('{"a": ', "[1]", '{"a": NaN}', '{"a": "\\ud800"}', "[" * 5000):
            with pytest.raises(ToolError, match="nothing was run"):
                await call(mcp, "mcp__s__reply", arguments)
        assert await call(mcp, "mcp__s__reply", FINE) == "fine"


async def test_a_call_times_out():
    async with connect_mcp({"s": plain_server({"timeout": 0.1})}) as mcp:
        assert "no result in 0.1 s" in await call(mcp, "mcp__s__silence")


async def test_a_server_that_dies_is_started_again_and_the_call_is_not_repeated(tmp_path):
    async with connect_mcp({"s": plain_server({"env": {"API_KEY": "very-private"}})}) as mcp:
        output = await call(mcp, "mcp__s__crash", {"tally": str(tmp_path / "tally")})
        assert "its process ended" in output
        assert "bad key $API_KEY" in output
        again = (call(mcp, "mcp__s__reply", FINE) for _ in range(3))
        assert await asyncio.gather(*again) == ["fine"] * 3
    assert (tmp_path / "tally").read_text() == "x"


async def test_odd_tools_are_renamed_or_left_out_with_a_warning():
    schema = {"type": "object"}
    tools = [
        {"name": "files/read.all", "inputSchema": schema},
        {"name": "reply", "inputSchema": schema},
        {"name": "vast", "inputSchema": schema | {"description": "x" * 40_000}},
    ]
    async with connect_mcp({"s": plain_server(tools=tools)}) as mcp:
        [renamed] = [name for name in names(mcp) if name.startswith("mcp__s__files_read_all_")]
        assert await call(mcp, renamed) == "I am files/read.all"
        assert len(mcp.tools()) == 6
        assert mcp.warnings[1:] == [
            "MCP tool mcp__s__reply is left out: its name is taken",
            "MCP tool mcp__s__vast is left out: its schema is over 32,000 characters",
        ]


async def test_an_interrupted_start_leaves_no_process_even_if_it_ignores_signals(tmp_path):
    pid = tmp_path / "pid"

    async def start():
        server = plain_server(pid_file=pid, wait_for=tmp_path / "never", stubborn=True)
        async with connect_mcp({"s": server}):
            pytest.fail("the server cannot have been ready")

    task = asyncio.create_task(start())
    await until(lambda: pid.exists() and pid.read_text())
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not is_running(pid.read_text())


async def test_the_callers_own_error_comes_out_as_it_is(tmp_path):
    with pytest.raises(KeyError):
        async with connect_mcp({"s": plain_server(pid_file=tmp_path / "pid")}) as mcp:
            raise KeyError
    assert "it has been stopped" in await call(mcp, "mcp__s__reply", FINE)
    assert not is_running((tmp_path / "pid").read_text())
