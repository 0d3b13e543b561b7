"""What the container keeps from commands, and what it says when it cannot start."""

import socket
import sys
from pathlib import Path

import pytest

from skillkit.config.paths import credentials_file
from skillkit.config.settings import save_login
from skillkit.errors import SandboxError
from skillkit.sandbox import Mount, SandboxSpec, advice, open_sandbox
from skillkit.sandbox.backends import bubblewrap
from skillkit.sandbox.host.interpreters import choose_interpreter
from skillkit.sandbox.transport.connection import connect
from tests.sandbox.commands import run
from tests.support import needs

pytestmark = pytest.mark.anyio


@pytest.fixture
def backend():
    needs.program("bwrap")
    return "bubblewrap"


async def test_auto_prefers_bubblewrap(spec, backend):
    async with open_sandbox(spec) as sandbox:
        assert sandbox.backend == backend


async def test_only_scratch_folders_and_the_workspace_are_writable(sandbox):
    writable = "/workspace /tmp /var/tmp /home/agent /dev/shm"
    others = "/ /usr /etc /etc/passwd /dev /skills /skills/report /proc/sys/kernel/hostname"
    result = await run(sandbox, f"for p in {writable} {others}; do test -w $p && echo $p; done")
    assert result.stdout.split() == writable.split()


async def test_scratch_folders_are_sized(sandbox):
    result = await run(sandbox, "df -m --output=size /tmp ~ /dev/shm")
    assert result.stdout.split()[1:] == ["1024", "512", "256"]


async def test_loopback_is_the_containers_own(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = ("localhost", server.getsockname()[1])
        reach = f"socket.create_connection({address})"
        refused = await run(sandbox, f'python3 -c "import socket; {reach}"')
        serve = f"server = socket.create_server({address})"
        served = await run(sandbox, f'python3 -c "import socket; {serve}; {reach}"')
    assert "ConnectionRefusedError" in refused.stderr
    assert served == ("", "", 0)


async def test_everyday_programs_work(sandbox):
    needs.program("git")
    command = "whoami && git init -q && git commit -qm first --allow-empty && git log --format=%s"
    result = await run(sandbox, command)
    assert (result.stdout, result.exit_code) == ("agent\nfirst\n", 0)


async def test_commands_cannot_reach_the_supervisor(sandbox):
    await run(sandbox, "for name in INT TERM HUP PIPE STOP KILL; do kill -$name 1; done")
    for path in ("fd/0", "fd/1", "mem"):
        assert "Permission denied" in (await run(sandbox, f": < /proc/1/{path}")).stderr
    assert (await run(sandbox, "ls /proc/self/fd")).stdout.split() == ["0", "1", "2", "3"]


async def test_orphans_are_reaped(sandbox):
    orphan = (await run(sandbox, "sleep 0.02 & echo $!")).stdout.strip()
    assert (await run(sandbox, f"while test -e /proc/{orphan}; do sleep 0.01; done")).exit_code == 0


async def test_skillkits_own_folders_stay_hidden(spec, backend, monkeypatch):
    monkeypatch.setenv("SKILLKIT_HOME", str(spec.workspace / "dot/skillkit"))
    save_login("http://127.0.0.1:1", "hidden-token")
    credentials_file().rename(spec.workspace / "linked.toml")
    credentials_file().symlink_to(spec.workspace / "linked.toml")
    async with open_sandbox(spec, backend=backend) as sandbox:
        assert (await run(sandbox, "grep -r -e hidden-token -e registry .")).stdout == ""
        for command in ("mv dot moved", "mv linked.toml moved", "touch dot/skillkit/config.toml"):
            assert (await run(sandbox, command)).exit_code == 1
        assert (await run(sandbox, "touch dot/other")).exit_code == 0


async def test_a_machine_with_no_system_python(spec, backend, tmp_path):
    python = choose_interpreter(system=tmp_path / "absent")
    with bubblewrap.prepare(spec, python) as launch:
        async with connect(launch, {}) as sandbox:
            result = await run(sandbox, "python3 -c 'import sqlite3, sys; print(sys.version)'")
    assert result == (f"{sys.version}\n", "", 0)


async def test_auto_never_falls_back(spec, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SandboxError, match=r"(?s)bubblewrap is not installed.*--sandbox none"):
        async with open_sandbox(spec):
            pass


async def test_a_refusal_is_reported_with_its_cause(spec, tmp_path, monkeypatch):
    refusing = tmp_path / "bwrap"
    refusing.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\n")
    refusing.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxError, match=r"(?s)did not start: bwrap: setting up.*namespaces"):
        async with open_sandbox(spec):
            pass


@pytest.mark.parametrize(
    ("path", "content", "remedy"),
    [
        (".dockerenv", "", "seccomp=unconfined"),
        ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "apparmor_parser"),
        ("proc/sys/kernel/unprivileged_userns_clone", "0\n", "userns_clone=1"),
        ("proc/sys/user/max_user_namespaces", "0\n", "max_user_namespaces="),
    ],
)
def test_advice_fits_the_machine(tmp_path, path, content, remedy):
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / path).write_text(content)
    assert remedy in advice.how_to_start("No permissions to create new namespace", tmp_path)
    assert remedy not in advice.how_to_start("Can't find source path", tmp_path)


@pytest.mark.parametrize("target", ["", "/", "skills", "/skills/../usr", "/skills//a"])
def test_a_mount_needs_a_plain_target(target):
    with pytest.raises(SandboxError, match="cannot mount"):
        Mount(Path(), target)


async def test_bad_requests_are_named(workspace):
    with pytest.raises(SandboxError, match="'A=B'"):
        SandboxSpec(workspace=workspace, env={"A=B": ""})
    spec = SandboxSpec(workspace=workspace, mounts=[Mount(workspace / "absent", "/data")])
    for backend, cause in [("auto", "does not exist"), ("jail", "no sandbox called 'jail'")]:
        with pytest.raises(SandboxError, match=cause):
            async with open_sandbox(spec, backend=backend):
                pass
