"""A sandbox opened with `commits=True`: what reaches the real repository, and what cannot."""

import os

import pytest

from skillkit.errors import SandboxError
from skillkit.sandbox import SandboxSpec
from skillkit.sandbox.steady import checking_start
from skillkit.sandbox.survey import survey
from tests.sandbox.commands import run, sandbox_in
from tests.sandbox.repositories import git, make_repository, place, write

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("git_home")]


async def change(workspace, script, **more):
    async with sandbox_in(workspace, commits=True, **more) as sandbox:
        return await run(sandbox, script)


def contents(folder):
    """Return all of a git folder but its objects."""
    paths = (path for path in folder.rglob("*") if "objects" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.mark.parametrize(
    "kind", ["top", "subfolder", "worktree", "worktree/app", "submodule", "split index", "sparse"]
)
async def test_everyday_changes_reach_the_repository(project, kind):
    workspace = project if kind == "top" else place(kind, project)
    script = """set -e
        git switch -qc topic/one; echo new > new; touch a.mine; git add -A; git commit -qm Second
        echo more >> new; git stash -q; git tag v1; git tag gone; git tag -d gone >/dev/null"""
    assert await change(workspace, script) == ("", "", 0)
    log = git(
        workspace, "log", "-1", "--format=%an <%ae> %cn %s%d", "--name-status", "--no-renames"
    )
    added = git(workspace, "ls-files", "--full-name", "new")
    assert (
        log
        == f"Ann Ö <ann@example.invalid> Ann Ö Second (HEAD -> topic/one, tag: v1)\n\nA\t{added}"
    )
    assert git(workspace, "status", "--short") == ""
    assert ("S " in git(workspace, "ls-files", "-t", ":/")) == (kind == "sparse")
    assert await change(workspace, "git stash pop -q") == ("", "", 0)
    assert git(workspace, "status", "--short") + git(workspace, "stash", "list") == " M new\n"
    git(workspace, "fsck", "--strict")


async def test_nested_repositories_and_first_commits(project):
    place("submodule", project)
    git(project, "init", "fresh")
    script = (
        "for one in lib /workspace/fresh; do (cd $one; touch a; git add a; git commit -qm A); done"
    )
    assert await change(project, script) == ("", "", 0)
    for folder in ("lib", "fresh"):
        assert git(project / folder, "log", "-1", "--format=%s") == "A\n"


async def test_another_kind_of_object_name(workspace):
    make_repository(workspace, {"app/a": "", "b": ""}, "--object-format=sha256")
    assert await change(workspace / "app", "echo a > a; git commit -qam A") == ("", "", 0)
    assert git(workspace, "status", "-s") + git(workspace, "log", "-1", "--format=%s") == "A\n"


async def test_hooks_run_inside_and_nothing_can_be_planted(project):
    write(project, {".git/hooks/pre-commit": "#!/bin/sh\nwhoami\n"})
    (project / ".git/hooks/pre-commit").chmod(0o755)
    before = contents(project / ".git")
    script = """cd .git
        mkdir -p modules/a worktrees/a info
        for name in config hooks/pre-commit hooks/new commondir config.worktree modules/a/config \\
            worktrees/a/gitdir info/attributes objects/info/alternates; do echo x >> $name; done
        ln -s /tmp/target refs/heads/link; ln -s /tmp/target logs/refs/heads/link
        rm -rf objects/* /opt/skillkit/objects/*"""
    await change(project, script)
    assert contents(project / ".git") == before
    assert not (project / ".git/objects/info/alternates").exists()
    assert await change(project, "git commit -qm A --allow-empty") == ("", "agent\n", 0)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo broken > ../.git/HEAD", "broke HEAD"),
        ("ln -sf /etc/passwd ../.git/HEAD", "broke HEAD"),
        ("echo broken > ../.git/index", "git failed"),
        ("git init -q a; git -C a commit -qm A --allow-empty; git add a", "repository of its own"),
        ("git rm -q --sparse --cached ../other/file; git commit -m A", "outside the workspace"),
        ("git commit -m A --allow-empty; git rebase -x false HEAD~", "must finish"),
    ],
)
async def test_a_change_that_is_not_safe_leaves_the_repository_as_it_was(project, script, cause):
    before = contents(project / ".git")
    with pytest.raises(SandboxError, match=f"left as it was: .*{cause}"):
        await change(project / "app", script)
    assert contents(project / ".git") == before


async def test_a_stash_outlives_a_refusal(project):
    write(project, {"app/file": "precious\n"})
    with pytest.raises(SandboxError, match="broke HEAD"):
        await change(project, "git stash; echo broken > .git/HEAD")
    assert git(project, "show", "stash@{0}:app/file") == "precious\n"


async def test_the_users_own_commit_meanwhile_is_not_lost(project):
    async def commit_while(*command):
        async with sandbox_in(project, commits=True) as sandbox:
            await run(sandbox, "date +%N > new; git add new; git commit -m Inside")
            os.utime(project / "app/file", (1, 1))
            git(project, *command)

    await commit_while("status")
    with pytest.raises(SandboxError, match="something else changed it"):
        await commit_while("commit", "--allow-empty", "-m", "Outside")
    assert git(project, "log", "--format=%s").split() == ["Outside", "Inside", "First"]


async def test_no_link_in_the_real_folder_is_written_through(project, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (project / ".git/logs/refs/tags").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(SandboxError, match="left as it was"):
        await change(project, "mkdir .git/logs/refs/tags; echo x > .git/logs/refs/tags/file")
    assert not any((tmp_path / "elsewhere").iterdir())


async def test_a_folder_dressed_as_a_repository_opens_no_guarded_file(workspace):
    files = {".git": "gitdir: a", "a/HEAD": "ref: refs/a", "a/objects/a": "", "a/logs/SKILL.md": ""}
    write(workspace, files)
    result = await change(workspace, "echo x > a/logs/SKILL.md", protected=[workspace / "a/logs"])
    assert "Read-only file system" in result.stderr


async def test_read_only_mode_never_commits(project):
    result = await change(project, "git commit --allow-empty -m A", mode="read-only")
    assert "Read-only file system" in result.stderr


def test_a_running_sandbox_cannot_steer_the_start_of_another(workspace, monkeypatch):
    write(workspace, {"nested/.claude/a": "", "bin/bwrap": ""})
    spec = survey(SandboxSpec(workspace=workspace, commits=True))

    def swap():
        (workspace / "nested").rename(workspace / "moved")
        (workspace / "nested").symlink_to("moved")

    with pytest.raises(SandboxError, match="changed while"), checking_start(spec, "bwrap"):
        swap()
    (workspace / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(workspace / "bin"))
    with pytest.raises(SandboxError, match="commands can change it"), checking_start(spec, "bwrap"):
        pass
