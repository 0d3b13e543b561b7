import asyncio
import socket
from contextlib import AsyncExitStack
from functools import partial

import pytest
from mcp import Client

from skillkit.config import McpServer
from skillkit.tools.mcp import connect_mcp, connection
from tests.mcp_tools.helpers import call, names, serving, until
from tests.support import mcp_server

pytestmark = pytest.mark.anyio
SUM = {"a": 1, "b": 2}


@pytest.fixture(scope="module")
def port():
    with serving() as port:
        yield port


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("WEB_TOKEN", f"{mcp_server.TOKEN}\n")


def web(port, path="/mcp"):
    url = f"http://127.0.0.1:{port}{path}"
    return {"web": McpServer(url=url, token_env="WEB_TOKEN", headers={"X-Team": "blue"})}


async def test_calls_carry_the_token_and_headers_and_list_changes_arrive(port):
    async with connect_mcp(web(port)) as mcp:
        assert await call(mcp, "mcp__web__add", SUM) == "3"
        await call(mcp, "mcp__web__grow", {"name": "leaf"})
        await until(lambda: "mcp__web__leaf" in names(mcp))


async def test_an_interrupted_call_is_cancelled_on_the_server(port, tmp_path):
    marks = {name: str(tmp_path / name) for name in ("started", "cancelled")}
    async with connect_mcp(web(port)) as mcp:
        task = asyncio.create_task(call(mcp, "mcp__web__hang", marks))
        await until((tmp_path / "started").exists)
        task.cancel()
        await until((tmp_path / "cancelled").exists)
        assert await call(mcp, "mcp__web__add", SUM) == "3"


@pytest.mark.parametrize(
    ("value", "path", "cause"),
    [
        ("private", "/mcp", "refused access (HTTP 401)"),
        ("", "/mcp", "`token_env` names is not set"),
        ("private\nline", "/mcp", "Authorization header holds a character"),
        (mcp_server.TOKEN, "/sse?key=private", "must be a streamable HTTP endpoint"),
    ],
)
async def test_a_wrong_setting_is_named_and_no_secret_is(port, monkeypatch, value, path, cause):
    monkeypatch.setenv("WEB_TOKEN", value)
    async with connect_mcp(web(port, path)) as mcp:
        [warning] = mcp.warnings
    assert cause in warning
    assert "private" not in warning


async def test_an_unreachable_server_is_a_warning():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        async with connect_mcp(web(port, "/mcp?key=private")) as mcp:
            [warning] = mcp.warnings
    assert f"cannot reach http://127.0.0.1:{port}/mcp: " in warning


async def test_a_restarted_server_gets_a_new_session_and_a_lost_one_is_an_error(monkeypatch):
    # Only the 2025 protocol has sessions to forget.
    monkeypatch.setattr(connection, "Client", partial(Client, mode="legacy"))
    async with AsyncExitStack() as stack:
        with serving() as port:
            mcp = await stack.enter_async_context(connect_mcp(web(port)))
            assert await call(mcp, "mcp__web__add", SUM) == "3"
        with serving(port):
            assert await call(mcp, "mcp__web__add", SUM) == "3"
        assert "cannot reach" in await call(mcp, "mcp__web__add", SUM)
