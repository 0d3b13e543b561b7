from dataclasses import replace
from pathlib import Path

import pytest

from skillkit import config
from skillkit.config.paths import credentials_file
from skillkit.config.settings import save_login
from skillkit.errors import SandboxError
from skillkit.sandbox import Mount, SandboxSpec, open_sandbox, read_only_mount
from skillkit.sandbox.layout import working_folder
from skillkit.sandbox.mounts.plan import plan_mounts
from tests.sandbox.commands import run


@pytest.mark.skipif(Path("/tmp").is_symlink(), reason="the host's /tmp has another real path")
def test_the_hosts_tmp_cannot_replace_the_containers(tmp_path):
    with pytest.raises(SandboxError, match="the container uses that path itself"):
        plan_mounts(SandboxSpec(workspace=tmp_path, writable=[Path("/tmp")]))


@pytest.mark.parametrize("path", ["/tmp/a", "/home/agent/a", "/usr/src/app", "/opt/a", "/root"])
def test_commands_start_at_the_workspaces_own_path(path):
    spec = SandboxSpec(workspace=Path(path))
    assert working_folder(spec) == str(Path(path).resolve())
    assert working_folder(replace(spec, host_paths=False)) == "/workspace"


@pytest.mark.parametrize(
    "path", ["/", "/home", "/opt", "/usr/local", "/dev/shm/a", "/workspace/a", "/inputs/a"]
)
def test_a_path_that_the_container_needs_gives_way(path):
    spec = SandboxSpec(workspace=Path(path), mounts=[(Path("given"), "/inputs")])
    assert spec.mounts == [Mount(Path("given"), "/inputs")]
    assert working_folder(spec) == "/workspace"


def access(spec, *paths):
    """Return for each path of the container whether the deepest mount above it is writable."""
    plan = plan_mounts(spec)[::-1]
    return [next(m.writable for m in plan if Path(p).is_relative_to(m.target)) for p in paths]


def test_a_relative_writable_folder_starts_at_the_workspace(spec, workspace, tmp_path, monkeypatch):
    for folder in (
        workspace / ".git",
        tmp_path / "out",
        tmp_path / "far/away",
        tmp_path / "far/near",
    ):
        folder.mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "far/away")
    lifted = replace(spec, writable=[Path(".git"), Path("../out")])
    assert access(lifted, workspace / ".git", "/workspace/.git", tmp_path / "out") == [True] * 3
    with pytest.raises(SandboxError) as refusal:
        plan_mounts(replace(spec, writable=[Path("../near")]))
    assert f"{tmp_path}/near is not a folder" in refusal.value.message
    assert f"Did you mean {tmp_path}/far/near?" in refusal.value.hint


def test_a_read_only_mount_above_or_in_the_workspace(spec, workspace, tmp_path):
    (workspace / "data").mkdir()
    mounts = [read_only_mount(path) for path in (tmp_path, workspace, workspace / "data")]
    paths = [workspace / "a", tmp_path / "a", workspace / "data/a", "/workspace/data/a"]
    assert access(replace(spec, mounts=mounts), *paths) == [True, False, False, False]


def test_a_read_only_mount_shows_none_of_skillkits_files(spec, tmp_path, monkeypatch):
    monkeypatch.setenv("SKILLKIT_HOME", str(tmp_path / "dot/own"))
    save_login("http://127.0.0.1:1", "hidden-value")
    plan = plan_mounts(replace(spec, mounts=[read_only_mount(tmp_path / "dot")]))
    [cover] = [mount for mount in plan if credentials_file().is_relative_to(mount.target)][1:]
    assert not any(cover.source.iterdir())
    for path, cause in [
        (credentials_file(), "its own files"),
        (tmp_path / "absent", "not a file or a folder"),
        (Path("/dev/null"), "not a file or a folder"),
        (Path("/"), "uses that path"),
        (Path("/etc"), "uses that path"),
    ]:
        with pytest.raises(SandboxError, match=cause):
            read_only_mount(path)


def test_a_mount_in_the_workspace_shows_where_commands_start(spec, workspace, tmp_path):
    plan = plan_mounts(replace(spec, mounts=[Mount(tmp_path / "skill", "/workspace/given")]))
    assert Mount(tmp_path / "skill", f"{workspace}/given") in plan


def test_skillkits_own_writable_folder_is_not_searched(spec):
    packages = config.data_dir().resolve() / "packages"
    (packages / ".git").mkdir(parents=True)
    spec = replace(spec, mounts=[Mount(packages, "/opt/packages", writable=True)])
    assert access(spec, "/opt/packages/.git") == [True]


@pytest.mark.anyio
async def test_a_read_only_mount_is_at_its_own_path(spec, backend, tmp_path):
    spec = replace(spec, mounts=[read_only_mount(tmp_path)])
    async with open_sandbox(spec, backend=backend) as sandbox:
        assert sandbox.locate(str(tmp_path)) == str(tmp_path)
        assert await run(sandbox, "touch new; cat ../skill/SKILL.md") == ("instructions", "", 0)
