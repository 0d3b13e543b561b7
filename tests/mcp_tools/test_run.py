"""MCP servers through `skillkit run`, with a scripted model."""

import json

import pytest
import tomlkit

from tests.mcp_tools.helpers import is_running, plain_server, sdk_server
from tests.support import needs
from tests.support.endpoint import call, outputs, say


@pytest.fixture
def configure(skillkit_home):
    needs.program("bwrap")

    def write(**servers):
        tables = {name: each.model_dump(exclude_defaults=True) for name, each in servers.items()}
        (skillkit_home / "config.toml").write_text(tomlkit.dumps({"mcp_servers": tables}))

    return write


def offered(request):
    return [tool["name"] for tool in request["tools"]]


def test_a_server_is_called_and_its_new_tool_waits(skillkit, endpoint, configure, tmp_path):
    configure(calc=sdk_server())
    endpoint.script(
        [call("mcp__calc__grow", name="branch")],
        [call("mcp__calc__touch", path=str(tmp_path / "made"))],
        [call("mcp__calc__add", a=2, b=3)],
        [call("mcp__calc__process")],
        [say("Done.")],
    )
    done = skillkit("run", "--json", "go")

    *results, process = outputs(endpoint.requests[-1]["input"])
    assert results == ["grown", "touched", "5"]
    assert (tmp_path / "made").exists()
    assert not is_running(json.loads(process)["pid"])
    assert "mcp__calc__add" in offered(endpoint.requests[0])
    assert endpoint.requests[-1]["tools"] == endpoint.requests[0]["tools"]
    assert "MCP tools run outside the sandbox" in done.stderr
    assert "noise" not in done.stderr
    lines = map(json.loads, done.stdout.splitlines())
    finished = [line["item"] for line in lines if line["type"] == "item.completed"]
    called = [item["tool"] for item in finished if item["type"] == "mcp_tool_call"]
    assert called == ["grow", "touch", "add", "process"]


def test_a_call_that_nobody_approved_never_reaches_the_server(
    skillkit, endpoint, configure, tmp_path
):
    configure(s=plain_server())
    endpoint.script([call("mcp__s__crash", tally=str(tmp_path / "tally"))], [say("Done.")])
    done = skillkit("run", "--approval", "always", "go")
    [result] = outputs(endpoint.requests[-1]["input"])
    assert "needs approval" in result
    assert not (tmp_path / "tally").exists()
    assert "banner" not in done.stderr
