"""The SDK's own client runs skills in a real sandbox, through the real command."""

import asyncio
import base64
import fcntl
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import threading
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters, stdio_client
from PIL import Image

from skillkit import load
from skillkit.agent import ContainerOptions
from skillkit.grants import Permissions, read_grants, remember
from skillkit.mcp_server import containers, sandbox_server, sandbox_tools
from skillkit.mcp_server.library import Library
from skillkit.mcp_server.plan import Planner
from skillkit.mcp_server.sandbox_definitions import TEXT_LENGTH, instructions
from tests.docs.pages import DOCS, blocks
from tests.support import needs
from tests.support.command import CHECKOUT, SKILLKIT
from tests.support.skills import DESCRIPTION, make_skill
from tests.support.terminal import terminal

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

KEY = "the-real-value-of-the-key"
FETCH = """python3 -c 'import os, sys, urllib.request as r
key = os.environ.get("API_KEY", "unset")
print("key:", key)
print("status", r.urlopen(r.Request(sys.argv[1], headers={"Authorization": key})).status)' """


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    needs.program("bwrap")
    monkeypatch.setenv("SKILLKIT_SANDBOX", "bubblewrap")
    monkeypatch.setenv("SKILLKIT_REGISTRY", "http://127.0.0.1:1")
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    return folder


@asynccontextmanager
async def connected(*arguments, log, cwd=None):
    command = StdioServerParameters(
        command=SKILLKIT, args=["mcp", *map(str, arguments)], env=dict(os.environ), cwd=cwd
    )
    with log.open("w") as errors:
        async with Client(stdio_client(command, errlog=errors)) as client:
            yield client
    assert "Traceback" not in log.read_text()


@asynccontextmanager
async def in_process(*refs, library=None):
    """The same server without the command, so that a test can shorten its limits."""
    planner = Planner(
        configure=lambda: ContainerOptions(backend="bubblewrap"), refs=[*map(str, refs)]
    )
    async with (
        containers.Containers(planner, print) as opened,
        Client(await sandbox_server.build_sandbox_server(opened, library)) as client,
    ):
        yield client


async def call(client, tool, *, fails=False, **arguments):
    """Call a tool as a model would, again for as long as it says that it is starting."""
    while True:
        result = await client.call_tool(tool, arguments)
        text = "".join(part.text for part in result.content)
        if "still being prepared" not in text:
            assert bool(result.is_error) == fails, text
            return text


async def shell(client, command, **arguments):
    return await call(client, "shell", command=command, **{"wait_seconds": 45} | arguments)


def asking(parent, api, name="caller", more=""):
    folder = make_skill(parent, name)
    (folder / "SKILL.md").write_text(
        f"---\nname: {name}\ndescription: Calls the API. Use for calls.\nmetadata:\n"
        f"  skillkit-network: {api}\n  skillkit-secrets: API_KEY@{api}\n{more}---\nCall it.\n"
    )
    return folder


def is_held(lock):
    with lock.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.05)


async def test_the_documented_server_completes_the_demos_task(workspace, tmp_path):
    [example] = [b for b in blocks(DOCS / "loading.md", "sh") if "mcp --skill" in b]
    line = example.splitlines()[0].replace("$PWD", str(CHECKOUT))
    arguments = shlex.split(line.partition("-- skillkit mcp")[2])
    shutil.copy(f"{arguments[1]}/assets/sample-sales.csv", workspace / "sales.csv")

    async with connected(*arguments, log=tmp_path / "log") as client:
        assert "<name>sales-report</name>" in await call(client, "list_skills")
        assert "sales-report" in await call(client, "search_skills", query="falling sales")
        text = await call(client, "read_skill", skill="sales-report")
        folder = re.match(r"The skill's folder is (\S+),", text)[1]
        for step in re.findall(r"```sh\n(.*?)\n```", text)[:2]:
            answer = await shell(client, f"SKILL={folder}; {step}")
            assert answer.startswith("Exit code: 0\n")

    assert "fell" in answer
    assert "<svg" in (workspace / "report.html").read_text()


async def test_the_tools_edit_show_run_together_and_stay_inside(workspace, tmp_path):
    skill = make_skill(tmp_path)
    (outside := tmp_path / "private.txt").write_text("private words")
    Image.new("RGB", (4, 4), "red").save(workspace / "red.png")
    async with connected("--skill", skill, log=tmp_path / "log") as client:
        tools = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
        changing = {name for name, hints in tools.items() if not hints.read_only_hint}
        assert changing == {"shell", "job", "apply_patch"}
        assert set(tools) - changing == {"list_skills", "search_skills", "read_skill", "view_image"}

        patch = "*** Begin Patch\n*** Add File: a.txt\n+hi\n*** End Patch"
        await call(client, "apply_patch", input=patch)
        assert (workspace / "a.txt").read_text() == "hi\n"
        shown = (await client.call_tool("view_image", {"path": "red.png"})).content
        [image] = [part for part in shown if part.type == "image"]
        assert (image.mime_type, base64.b64decode(image.data)[1:4]) == ("image/png", b"PNG")
        assert "private words" not in await shell(client, f"cat {outside}")
        assert "Read-only" in await shell(client, "touch /skills/greeter/new")

        await shell(client, "mkfifo /tmp/pipe")  # Neither end finishes without the other.
        both = await asyncio.gather(
            shell(client, "cat /tmp/pipe"), shell(client, "echo x >/tmp/pipe")
        )
        assert both == ["Exit code: 0\nx\n", "Exit code: 0\n"]

        running = asyncio.create_task(shell(client, "flock lock sh -c 'touch held; sleep 600'"))
        await until((workspace / "held").exists)
        running.cancel()
        await until(lambda: not is_held(workspace / "lock"))

        assert "command: Field required" in await call(client, "shell", fails=True)
        assert "no tool" in await call(client, "read_skill_file", fails=True)
        assert "list_skills" in await call(client, "read_skill", skill="team/x", fails=True)
        assert "no skill" in await call(client, "shell", command="ls", skill="x", fails=True)


async def test_new_settings_are_reported_to_the_model_once(workspace, tmp_path):
    (workspace / ".vscode").mkdir()
    async with in_process(make_skill(tmp_path)) as client:
        warnings = re.findall(r"Warning: (\S+) has appeared", await shell(client, ": > .mcp.json"))
        assert warnings == [".mcp.json"]
        assert "Warning" not in await shell(client, "true")
    assert sorted(path.name for path in workspace.iterdir()) == [".mcp.json", ".vscode"]


async def test_declared_access_works_only_once_granted(tmp_path, upstreams, monkeypatch):
    monkeypatch.setenv("API_KEY", KEY)
    api, log = upstreams.start(), tmp_path / "log"
    skill = asking(tmp_path, api.domain)
    async with connected("--skill", skill, log=log) as client:
        refused = await shell(client, FETCH + api.url)
        assert "Warning" not in await shell(client, "true")
    assert "key: unset" in refused
    assert not api.requests
    [command] = re.findall(r"caller was not granted .*: (skillkit exec .*)", refused)
    assert command in log.read_text()

    with terminal(SKILLKIT, *shlex.split(command)[1:], cwd="/") as screen:
        screen.wait_for("Grant this access")
        screen.enter("y")
        screen.wait_for("[exit 0]")
    async with connected("--skill", skill, log=log) as client:
        answer = await shell(client, f"{FETCH}{api.url}; env")
    assert "status 200" in answer
    assert KEY not in answer
    assert "not granted" not in answer
    assert [request.headers["Authorization"] for request in api.requests] == [KEY]


async def test_a_found_skill_has_only_its_own_grants(
    registry, skillkit, tmp_path, workspace, upstreams, monkeypatch
):
    monkeypatch.setenv("API_KEY", KEY)
    api = upstreams.start()
    skillkit("publish", asking(tmp_path, api.domain, "trusted"))
    skillkit("publish", asking(tmp_path, api.domain, "other", "  skillkit-requires: trusted\n"))
    skillkit("publish", asking(tmp_path, "api.invalid", "greedy"))
    access = Permissions(network={api.domain}, secrets={f"API_KEY@{api.domain}"})
    remember(load("trusted")[0].source, "trusted", access)
    flags = ["--any-skill", "--grant", "--secret", f"API_KEY@{api.domain}"]

    async with connected("--skill", make_skill(workspace), *flags, log=tmp_path / "log") as client:
        assert "- default/other: Calls" in await call(client, "search_skills", query="calls API")
        listed = await call(client, "list_skills")
        assert "<name>greeter</name>" in listed
        assert "- default/trusted:" in listed
        text = await call(client, "read_skill", skill="default/other")
        assert 'Pass skill="default/other@1"' in text
        assert "It requires trusted" in text
        assert "other was not granted" in text
        refused = await shell(client, f"ls /skills; {FETCH}{api.url}", skill="default/other@1")
        assert "other\ntrusted\nkey: unset" in refused
        assert not api.requests
        assert "Read-only" in await shell(client, "touch greeter/planted", skill="other")
        assert "greedy was not granted" in await shell(client, "true", skill="greedy")
        assert [grant.name for grant in read_grants().values()] == ["trusted"]

        assert "status 200" in await shell(client, FETCH + api.url, skill="default/trusted")
        assert "status 200" in await shell(client, FETCH + api.url)
        assert [request.headers["Authorization"] for request in api.requests] == [KEY, KEY]
        refusal = await call(client, "shell", command="ls", skill=str(tmp_path), fails=True)
        assert "does not name a skill" in refusal

        await shell(client, "sleep 600", skill="default/trusted@1", wait_seconds=0)
        skillkit("quarantine", "default/trusted@1", "--reason", "It is unsafe.")
        await call(client, "shell", command="touch ran", skill="default/trusted@1", fails=True)
        assert "Stopped" in await call(client, "job", id=1, stop=True, skill="default/trusted@1")


async def test_the_container_used_longest_ago_makes_room(
    registry, skillkit, tmp_path, workspace, monkeypatch
):
    monkeypatch.setattr(containers, "MAX_FOUND_CONTAINERS", 1)
    skillkit("publish", make_skill(tmp_path, "one"), make_skill(tmp_path, "two"))
    async with in_process(library=Library()) as client:
        await shell(client, "flock lock sh -c 'touch held; sleep 600'", skill="one", wait_seconds=0)
        await until((workspace / "held").exists)
        await shell(client, "true", skill="two")
        await until(lambda: not is_held(workspace / "lock"))
        assert await shell(client, "ls /skills", skill="one") == "Exit code: 0\none\n"


async def test_what_cannot_start_is_a_tool_error_with_the_way_out(tmp_path, user_home):
    log, skill = tmp_path / "log", tmp_path / "greeter"
    async with connected("--skill", skill, log=log) as client:
        assert "Call list_skills" in client.instructions
        assert str(skill) in await call(client, "list_skills", fails=True)
        make_skill(tmp_path)
        assert await shell(client, "ls /skills") == "Exit code: 0\ngreeter\n"
    assert str(skill) in log.read_text()

    async with connected("--skill", skill, log=log, cwd=user_home) as client:
        assert "--workspace" in await call(client, "shell", command="touch ran", fails=True)
    assert not (user_home / "ran").exists()
    async with connected("--skill", skill, "--secret", "UNSET_KEY@localhost:1", log=log) as client:
        assert "UNSET_KEY, which is not set" in await call(client, "list_skills", fails=True)


async def test_no_call_outlasts_a_clients_patience(tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox_server, "CATALOG_SECONDS", 60)
    may_start, open_container = asyncio.Event(), containers.open_container

    @asynccontextmanager
    async def open_late(*arguments):
        await may_start.wait()
        async with open_container(*arguments) as container:
            yield container

    monkeypatch.setattr(containers, "open_container", open_late)
    async with in_process(make_skill(tmp_path)) as client:
        described = {tool.name: tool.description for tool in (await client.list_tools()).tools}
        assert client.instructions.endswith(f"\n- greeter: {DESCRIPTION}")
        assert described["read_skill"].endswith(f"\n- greeter: {DESCRIPTION}")
        with monkeypatch.context() as patch:
            patch.setattr(sandbox_tools, "START_SECONDS", 0.01)
            early = await client.call_tool("shell", {"command": "true"})
        assert early.is_error
        assert "call again" in early.content[0].text

        may_start.set()
        monkeypatch.setattr(sandbox_tools, "CALL_SECONDS", 0.01)
        assert "Still running as job 1" in await shell(client, "sleep 600", wait_seconds=3600)
        assert "Still running" in await call(client, "job", id=1, wait_seconds="3600")
        assert "bad arguments" in await call(client, "job", id=1, wait_seconds="x", fails=True)


async def test_a_slow_source_does_not_hold_up_the_handshake(tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox_server, "CATALOG_SECONDS", 0.01)
    may_load = threading.Event()

    def configure():
        may_load.wait(60)
        return ContainerOptions(backend="bubblewrap")

    planner = Planner(configure=configure, refs=[str(make_skill(tmp_path))])
    async with (
        containers.Containers(planner, print) as opened,
        Client(await sandbox_server.build_sandbox_server(opened, None)) as client,
    ):
        assert "Call list_skills" in client.instructions
        may_load.set()
        assert "<name>greeter</name>" in await call(client, "list_skills")


async def test_discovered_skills_are_offered_only_on_request(tmp_path, workspace):
    make_skill(workspace / ".agents/skills", "local")
    async with connected("--discover", log=tmp_path / "log") as client:
        assert await shell(client, "ls /skills") == "Exit code: 0\nlocal\n"
    async with connected("--skill", make_skill(tmp_path), log=tmp_path / "log") as client:
        assert await shell(client, "ls /skills") == "Exit code: 0\ngreeter\n"


async def test_a_lost_sandbox_is_replaced(tmp_path):
    planner = Planner(configure=lambda: ContainerOptions(backend="bubblewrap"))
    async with containers.Containers(planner, print) as opened:
        opened.set_client("test")
        tools = sandbox_tools.SandboxTools(opened, None)
        await (await opened.chosen()).container.environment.sandbox.close()
        assert "gets a new sandbox" in (await tools.call("shell", {"command": "true"})).text
        assert (await tools.call("shell", {"command": "echo on"})).text == "Exit code: 0\non\n"


@pytest.mark.parametrize("stop", [None, signal.SIGTERM], ids=["closed input", "SIGTERM"])
async def test_jobs_end_when_the_client_leaves(tmp_path, workspace, stop):
    # With no sandbox, nothing but the server's own clean-up would end the job.
    command = [SKILLKIT, "mcp", "--skill", make_skill(tmp_path), "--sandbox", "none"]
    (scratch := tmp_path / "scratch").mkdir()
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    job = {"name": "shell", "arguments": {"command": "flock lock sh -c 'touch held; sleep 600'"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": job},
    ]
    server = await asyncio.create_subprocess_exec(
        *command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(scratch)},
    )
    server.stdin.writelines(f"{json.dumps({'jsonrpc': '2.0'} | m)}\n".encode() for m in messages)
    await until((workspace / "held").exists)
    assert any(scratch.iterdir())

    server.send_signal(stop) if stop else server.stdin.close()
    assert await asyncio.wait_for(server.wait(), 60) == (-stop if stop else 0)
    assert not any(scratch.iterdir())
    await until(lambda: not is_held(workspace / "lock"))
    printed, errors = await server.communicate()
    assert all(json.loads(line)["jsonrpc"] for line in printed.splitlines())
    assert b"there is no sandbox" in errors
    assert b"Traceback" not in errors


@pytest.mark.parametrize("count", [3, 40])
async def test_a_long_catalog_is_cut_to_what_clients_keep(tmp_path, count):
    folders = [make_skill(tmp_path, f"s{n}", description="Counts. " * 120) for n in range(count)]
    text = instructions(load(*folders), with_registry=True)
    assert len(text) <= TEXT_LENGTH
    assert "- s2: Counts." in text
    assert text.endswith("See list_skills and search_skills.")


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--grant"], "--grant is for the sandbox, so add --skill"),
        (["--discover", "--namespace", "team"], "add --any-skill"),
        (["--any-skill", "--offline"], "leave out --offline"),
    ],
)
async def test_a_flag_that_would_do_nothing_is_refused(skillkit, flags, advice):
    assert advice in skillkit("mcp", *flags, code=2).stderr
