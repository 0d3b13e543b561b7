"""A sandbox opened with `commits=True`: what reaches the real repository, and what cannot."""

import os
import re
from pathlib import Path

import pytest

from skillkit.errors import SandboxError
from skillkit.sandbox import SandboxSpec
from skillkit.sandbox.mounts.survey import survey
from skillkit.sandbox.mounts.tampering import detecting_tampering
from tests.sandbox.commands import run, sandbox_in
from tests.sandbox.repositories import git, make_repository, place, write

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("git_home")]


async def change(workspace, script, **more):
    async with sandbox_in(workspace, commits=True, **more) as sandbox:
        return await run(sandbox, script)


def contents(folder):
    """Return all of a git folder but its objects, and the refs that a refusal keeps."""
    paths = (path for path in folder.rglob("*") if {"objects", "kept"}.isdisjoint(path.parts))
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
        ("git tag a; mkdir ../.git/rebase-merge", "must finish"),
    ],
)
async def test_a_change_that_is_not_safe_leaves_the_repository_as_it_was(project, script, cause):
    before = contents(project / ".git")
    with pytest.raises(SandboxError, match=f"left as it was: .*{cause}"):
        await change(project / "app", script)
    assert contents(project / ".git") == before


@pytest.fixture
def diverged(project):
    """The branch `topic`, with an edit. It conflicts with main, which differs outside app too."""
    git(project, "branch", "topic")
    for branch, names in [("main", ["app/file", "other/file"]), ("topic", ["app/file", "app/b"])]:
        git(project, "switch", branch)
        for name in names:
            write(project, {name: f"{branch}\n"})
            git(project, "add", name)
            git(project, "commit", "-m", name)
    write(project, {"app/b": "precious\n"})
    return project


@pytest.mark.parametrize("folder", [".", pytest.param("app", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("git rebase --autostash main", " M app/b\n"),
        ("git commit -am work && git rebase main", ""),
        ("git commit -am work && git rebase --apply main", ""),
        ("git cherry-pick main~ main", " M app/b\n"),
    ],
)
async def test_an_unfinished_rebase_is_aborted(diverged, folder, script, status):
    with pytest.raises(SandboxError, match=r"^a rebase .* aborted"):
        await change(diverged / folder, f"{script}; echo resolved > '{diverged}/app/file'")
    assert git(diverged, "status", "-sb") == f"## topic\n{status}"
    assert (diverged / "app/b").read_text() == "precious\n"
    assert git(diverged, "show", "refs/kept/aborted:app/file") == "resolved\n"


async def test_the_users_own_rebase_is_not_aborted(diverged):
    git(diverged, "commit", "-am", "work")
    git(diverged, "-c", "sequence.editor=echo break >", "rebase", "-i", "HEAD~")
    assert await change(diverged, "git tag a") == ("", "", 0)
    assert (diverged / ".git/rebase-merge").exists()


async def test_a_switch_that_reaches_outside_the_workspace_is_undone(diverged):
    with pytest.raises(SandboxError, match=r"^the switch .* undone"):
        await change(diverged / "app", "git commit -am work && git switch main")
    assert git(diverged, "status", "-sb") == "## topic\n"
    assert git(diverged, "show", "topic:app/b") == "precious\n"


async def test_commits_and_stashes_outlive_a_refusal(project):
    script = """for n in 1 2; do echo $n > app/file; git stash; done
        echo 3 > app/file; git commit -am A; git repack -d; git reset --hard HEAD~"""

    async def stash_on_both_sides():
        async with sandbox_in(project, commits=True) as sandbox:
            await run(sandbox, script)
            write(project, {"app/file": "mine\n"})
            git(project, "stash")

    with pytest.raises(SandboxError, match="something else") as refusal:
        await stash_on_both_sides()
    refs = ["stash", *re.findall(r"refs/kept/\w+", refusal.value.hint)]
    kept = sorted(git(project, "show", f"{ref}:app/file").strip() for ref in refs)
    assert kept == ["1", "2", "3", "mine"]


async def test_objects_are_saved_when_no_ref_can_be_made(project):
    write(project, {".git/refs/kept": git(project, "rev-parse", "HEAD")})
    with pytest.raises(SandboxError) as refusal:
        await change(project, "git commit --allow-empty -m A; echo broken > .git/HEAD")
    assert any(Path(re.search(r"are in (.*)\. Copy", refusal.value.hint)[1]).glob("??/*"))


async def test_a_writable_git_folder_needs_the_whole_tree(project):
    with pytest.raises(SandboxError, match="--allow-commits"):
        await change(project / "app", "git commit -am A", writable=[Path("../.git")])
    with pytest.raises(SandboxError, match="--allow-commits"):
        await change(place("worktree", project), "true", writable=[Path(".git")])


async def test_a_required_filter_is_not_passed_over(project):
    git(project, "config", "--global", 'filter.a"b.clean', "tr a-z A-Z")
    git(project, "config", "--global", 'filter.a"b.required', "true")
    write(project, {".gitattributes": '*.big filter=a"b\n', "a.big": "one\n"})
    os.utime(project / "a.big", (1, 1))
    git(project, "add", "-A")
    assert await change(project, "echo two > app/file; git commit -qam A") == ("", "", 0)
    assert "clean filter" in (await change(project, "echo two > a.big; git commit -qam B")).stderr
    assert git(project, "show", "HEAD:a.big") == "ONE\n"


@pytest.mark.parametrize(
    ("scope", "setting", "runs"),
    [
        ("--local", ".githooks", True),
        ("--global", "{}/.githooks", True),
        ("--local", "../hooks", False),
        ("--local", "link", False),
        ("--local", ".", False),
    ],
)
async def test_hooks_outside_the_workspace_run_or_are_reported(
    project, caplog, scope, setting, runs
):
    for folder in (project, project / ".githooks", project.parent / "hooks"):
        write(folder, {"pre-commit": "#!/bin/sh\nexit 1\n"})
        (folder / "pre-commit").chmod(0o755)
    (project / "link").symlink_to("../hooks")
    git(project, "config", scope, "core.hooksPath", setting.format(project))
    result = await change(project / "app", "git commit --allow-empty -qm A")
    assert (result.exit_code, "do not run" in caplog.text) == (int(runs), not runs)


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

    with pytest.raises(SandboxError, match="changed while"), detecting_tampering(spec, "bwrap"):
        swap()
    (workspace / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(workspace / "bin"))
    with (
        pytest.raises(SandboxError, match="commands can change it"),
        detecting_tampering(spec, "bwrap"),
    ):
        pass
