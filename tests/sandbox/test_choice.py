"""Choosing a backend, and requests that none can meet. The engines here are stand-in scripts."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from skillkit.errors import SandboxError
from skillkit.sandbox import Enforcement, Limits, SandboxSpec, open_sandbox
from skillkit.sandbox.backends.engine import Engine
from skillkit.sandbox.mounts.plan import plan_mounts
from tests.support.containers import isolation_for

pytestmark = pytest.mark.anyio


def podman_info(rootless, version, controllers):
    host = {"cgroupVersion": version, "cgroupControllers": controllers}
    return json.dumps({"host": host | {"security": {"rootless": rootless}}})


def docker_info(options, limits):
    limited = {"MemoryLimit": limits, "PidsLimit": limits}
    return json.dumps({"ServerVersion": "28", "SecurityOptions": options} | limited)


@pytest.fixture
def install(tmp_path, monkeypatch):
    def write(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return write


async def failure(spec, **options):
    with pytest.raises(SandboxError) as caught:
        async with open_sandbox(spec, **options):
            pass
    return f"{caught.value.message}\n{caught.value.hint}"


async def test_auto_goes_on_to_podman_when_bubblewrap_is_refused(spec, install, monkeypatch):
    image = isolation_for("podman").image
    monkeypatch.setattr("skillkit.sandbox.backends.engine.DEFAULT_IMAGE", image)
    path = os.environ["PATH"]
    install("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    install("docker", "exit 1")
    monkeypatch.setenv("PATH", os.environ["PATH"] + os.pathsep + path)
    async with open_sandbox(spec) as sandbox:
        assert sandbox.backend == "podman"


async def test_each_backend_says_why_it_failed(spec, install):
    install("docker", "echo '{\"ServerVersion\": \"\"}'; echo 'Cannot connect' >&2; exit 1")
    said = await failure(spec)
    for part in ("bubblewrap is not installed", "podman is not", "Cannot connect", "Start Docker"):
        assert part in said
    assert said.count("--sandbox none") == 1
    assert "bubblewrap" not in await failure(replace(spec, image="python"))


async def test_an_image_is_downloaded_only_when_the_user_is_told(spec, install):
    info = docker_info(None, True)
    install("docker", f"[ $1 = info ] && echo '{info}' && exit; echo \"$1 refused\" >&2; exit 1")
    spec, told = replace(spec, image="team/tools"), []
    assert "`docker pull team/tools`" in await failure(spec, backend="docker")
    assert "pull refused" in await failure(spec, backend="docker", on_pull=told.append)
    assert told == ["team/tools"]


@pytest.mark.parametrize(
    ("info", "rootless", "memory", "processes"),
    [
        (podman_info(False, "v1", ["memory", "pids"]), False, "container", "container"),
        (podman_info(True, "v1", ["memory", "pids"]), True, "process", None),
        (podman_info(True, "v2", ["pids"]), True, "process", "container"),
        (podman_info(True, "v2", None), True, "process", None),
        (docker_info(["name=seccomp"], True), False, "container", "container"),
        (docker_info(["name=rootless"], False), True, "process", None),
    ],
)
def test_what_an_engine_can_enforce(info, rootless, memory, processes):
    engine = Engine.from_info("docker", "docker", info)
    assert engine.rootless == rootless
    assert engine.enforcement == Enforcement(memory=memory, processes=processes)


async def test_a_request_is_refused_rather_than_ignored(spec):
    assert "cannot run the image" in await failure(replace(spec, image="a"), backend="bubblewrap")
    assert "read-only" in await failure(replace(spec, mode="read-only"), backend="none")


@pytest.mark.parametrize("field", [{"image": "--privileged"}, {"image": ""}, {"mode": "all"}])
def test_bad_fields_are_named(field):
    with pytest.raises(SandboxError, match=repr(*field.values())):
        SandboxSpec(workspace=Path(), **field)


@pytest.mark.parametrize("field", [{"memory": 512}, {"processes": 0}, {"file_size": 1 << 63}])
def test_unusable_limits_are_refused(field):
    with pytest.raises(SandboxError, match="limit"):
        Limits(**field)


def test_folders_that_cannot_be_made_writable(spec, skillkit_home):
    for path, cause in [
        (spec.workspace / "absent", "not a folder"),
        (Path("/"), "uses that path"),
        (Path("/usr/bin"), "uses that path"),
        (skillkit_home, "its own files"),
    ]:
        with pytest.raises(SandboxError, match=cause):
            plan_mounts(replace(spec, writable=[path]))


def test_a_folder_above_the_workspace_does_not_unguard_it(spec, tmp_path):
    plan = plan_mounts(replace(spec, mode="read-only", writable=[tmp_path]))
    assert {mount.source for mount in plan if mount.writable} == {tmp_path}
    assert {str(spec.workspace), str(tmp_path / "skill")} <= {mount.target for mount in plan}


def test_broken_links_and_pointers_are_passed_over(spec):
    (spec.workspace / ".claude").symlink_to(".claude")
    (spec.workspace / ".git").write_bytes(b"gitdir: a\0b\xff")
    (spec.workspace / ".github").touch()
    targets = [mount.target for mount in plan_mounts(replace(spec, host_paths=False))]
    assert targets == ["/skills/report", "/workspace", "/workspace/.git"]
