from dataclasses import replace
from pathlib import Path

import pytest

from skillkit.errors import SandboxError
from skillkit.sandbox import open_sandbox
from skillkit.sandbox.guarded import find_guards, reporting_new_settings
from skillkit.sandbox.mounts.plan import plan_mounts
from tests.sandbox.commands import run
from tests.sandbox.repositories import git, make_repository, write
from tests.support import needs

pytestmark = pytest.mark.anyio


def reported(caplog):
    lines = (line for message in caplog.messages for line in message.splitlines())
    return [line.strip() for line in lines if line.startswith("  ")]


async def test_new_and_replaced_settings_are_reported_when_the_sandbox_closes(spec, caplog):
    needs.program("bwrap")
    work = spec.workspace
    for folder in (".vscode", "dotfiles", "inner/.git"):
        (work / folder).mkdir(parents=True)
    (work / ".codex").symlink_to("dotfiles")
    script = """set -e
        mkdir -p .claude .git .github/hooks notes; touch .mcp.json
        rm .codex; mkdir .codex
        mv inner node_modules; mkdir -p inner/.git"""
    async with open_sandbox(spec, backend="bubblewrap") as sandbox:
        assert await run(sandbox, script) == ("", "", 0)
    names = [".claude", ".codex", ".git", ".mcp.json", ".github/hooks", "inner/.git"]
    assert reported(caplog) == [repr(str(work / name)) for name in names]


async def test_a_run_that_makes_none_is_silent_and_leaves_nothing(spec, backend, caplog):
    (spec.workspace / ".git").mkdir()
    async with open_sandbox(spec, backend=backend) as sandbox:
        await run(sandbox, "touch made")
    assert not caplog.messages
    assert {path.name for path in spec.workspace.iterdir()} == {".git", "made"}


def test_a_failed_run_reports_too_with_the_nearest_first_and_names_escaped(spec, tmp_path, caplog):
    out = tmp_path / "out"

    def fail():
        for path in (".git", *(f"\x1b{number:02}/.git" for number in range(25))):
            (out / path).mkdir(parents=True)
        raise KeyboardInterrupt

    spec = replace(spec, writable=[out])
    with pytest.raises(KeyboardInterrupt), reporting_new_settings(spec, find_guards(spec)):
        fail()
    first, second, *_, last = reported(caplog)
    assert (first, second, last) == (f"'{out}/.git'", rf"'{out}/\x1b00/.git'", "and 6 more")


def test_a_folder_that_cannot_be_listed_hides_nothing(spec, workspace, monkeypatch):
    def refuse(_):
        raise PermissionError

    (workspace / ".claude").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr("os.scandir", refuse)  # Permissions do not bind root.
        assert find_guards(spec).by_name == [workspace / ".claude"]


async def changeable(spec, paths, moves=()):
    """Return those of the files that a command can write, and the folders that it can rename."""
    needs.program("bwrap")
    script = [
        f"(echo x >> {top}/{path}) && echo {path}" for top in (".", "/workspace") for path in paths
    ]
    script += [f"mv {folder} moved && echo {folder}" for folder in moves]
    async with open_sandbox(spec, backend="bubblewrap") as sandbox:
        return set((await run(sandbox, "\n".join(script))).stdout.split())


async def test_a_protected_path_stays_as_it_is(spec, workspace):
    paths = ["a/skills/one/SKILL.md", "packed/two.zip", "lifted/SKILL.md", "a/skills/other", "top"]
    write(workspace, dict.fromkeys(paths, ""))
    (workspace / "link").symlink_to("packed")
    protected = ["a/skills/one", "link/two.zip", "lifted", "absent", "."]
    spec = replace(
        spec, protected=[workspace / one for one in protected], writable=[Path("lifted")]
    )
    assert await changeable(spec, paths, ["a/skills/one", "a/skills", "a", "packed"]) == set(
        paths[2:]
    )


async def test_neither_many_folders_nor_deep_ones_hide_a_repository(spec, workspace, caplog):
    for number in range(700):
        (workspace / f"many/{number}").mkdir(parents=True)
    paths = ["many/z/.git/hooks/x", "a/b/c/d/e/f/.git/hooks/x", ".venv/src/a/.git/hooks/x"]
    paths += ["bare.git/hooks/x", "bare.git/config"]
    write(
        workspace,
        dict.fromkeys([*paths, "bare.git/HEAD", "bare.git/refs/a", "bare.git/objects/a"], ""),
    )
    assert await changeable(spec, [*paths, "many/z/file"]) == {"many/z/file"}
    assert not caplog.messages


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
async def test_what_gits_settings_name_is_guarded(spec, workspace, start, newline, git_home):
    make_repository(workspace)
    paths = ["tools/hooks/x", "conf/first", "conf/second", "scripts/linked", "everywhere/x"]
    write(workspace, dict.fromkeys([*paths, "scripts/other"], ""))
    write(
        workspace, {"conf/first": f'{start}[includeIf "onbranch:x"]{newline}path = second{newline}'}
    )
    write(workspace, {"conf/second": f'{start}[CORE]{newline}HooksPath = "tools/hooks" # Ours.'})
    git(workspace, "config", "include.path", "../conf/first")
    git(workspace, "config", "--global", "core.hooksPath", "everywhere")
    (workspace / ".git/hooks").mkdir(exist_ok=True)
    (workspace / ".git/hooks/pre-commit").symlink_to("../../scripts/linked")
    moves = ["tools", "conf", "scripts"]
    assert await changeable(spec, [*paths, "scripts/other"], moves) == {"scripts/other"}


def test_a_hooks_folder_that_appears_is_reported(spec, workspace, caplog, git_home):
    make_repository(workspace)
    git(workspace, "config", "core.hooksPath", "later")
    with reporting_new_settings(spec, find_guards(spec)):
        (workspace / "later").mkdir()
    assert reported(caplog) == [repr(str(workspace / "later"))]


def test_folders_left_unsearched_are_named(spec, workspace, monkeypatch, caplog):
    monkeypatch.setattr("skillkit.sandbox.guarded.MAX_FOLDERS", 2)
    (workspace / "a/b/c").mkdir(parents=True)
    plan_mounts(spec)
    assert reported(caplog) == [repr(str(workspace / "a/b"))]


def test_too_many_guards_close_their_folder_or_stop_the_run(spec, workspace, monkeypatch, caplog):
    monkeypatch.setattr("skillkit.sandbox.mounts.survey.MAX_GUARDS", 5)
    write(
        workspace, {f"vendor/{number}/.git/config": "" for number in range(9)} | {"src/.hg/a": ""}
    )
    plan = plan_mounts(replace(spec, host_paths=False, mounts=[], writable=[Path("vendor/1")]))
    access = {
        mount.target: mount.writable for mount in plan if mount.target.startswith("/workspace/")
    }
    assert access == {
        "/workspace/src/.hg": False,
        "/workspace/vendor": False,
        "/workspace/vendor/1": True,
        "/workspace/vendor/1/.git": False,
    }
    assert reported(caplog) == [repr(str(workspace / "vendor"))]
    with pytest.raises(SandboxError, match=r"cannot guard all .*vendor"):
        plan_mounts(replace(spec, workspace=workspace / "vendor"))
