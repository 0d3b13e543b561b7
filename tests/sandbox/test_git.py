"""What git can read in a worktree, a submodule and a subfolder, and what it cannot."""

import pytest

from skillkit.sandbox import SandboxSpec, open_sandbox
from tests.sandbox.commands import run, sandbox_in
from tests.sandbox.repositories import git, make_repository, place, write
from tests.support.containers import isolation_for

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("git_home")]

QUESTIONS = ["status -sb", "diff", "diff HEAD --stat", "log --stat", "rev-parse --show-toplevel"]


async def assert_same_answers(sandbox, workspace):
    inside = await run(sandbox, " && ".join(f"git {question}" for question in QUESTIONS))
    assert inside == ("".join(git(workspace, *one.split()) for one in QUESTIONS), "", 0)


@pytest.mark.parametrize(
    "kind", ["subfolder", "worktree", "worktree/app", "submodule", "split index"]
)
async def test_git_answers_as_it_does_outside(project, tmp_path, kind):
    workspace = place(kind, project)
    write(workspace, {"file": "two\n", "new": "", "ignored.log": "", "ignored.mine": ""})
    async with sandbox_in(workspace) as sandbox:
        await assert_same_answers(sandbox, workspace)
        seen = await run(sandbox, f"grep -rs hidden-value {tmp_path} /opt/skillkit/git")
        assert seen.stdout == ""
        common = '"$(git rev-parse --git-common-dir)"'
        for change in ("git add -A", "git branch new", "git config a.b c", f"touch {common}/new"):
            assert "Read-only file system" in (await run(sandbox, change)).stderr, change

        git(workspace, "switch", "-c", "later")
        git(workspace, "add", "new")
        git(workspace, "commit", "-m", "Made outside meanwhile")
        await assert_same_answers(sandbox, workspace)


@pytest.mark.slow
async def test_a_subfolder_and_its_commits_in_podman(project):
    image, workspace = isolation_for("podman").image, project / "app"
    write(workspace, {"file": "two\n"})
    spec = {"workspace": workspace, "image": image}
    async with open_sandbox(SandboxSpec(**spec), backend="podman") as usual:
        async with open_sandbox(SandboxSpec(**spec, commits=True), backend="podman") as apart:
            assert await run(apart, "git commit -qam Second") == ("", "", 0)
        await assert_same_answers(usual, workspace)
    assert (
        git(project, "log", "-1", "--format=%an %s", "--name-only") == "Ann Ö Second\n\napp/file\n"
    )


@pytest.mark.parametrize(
    "claim", ["repository", "worktree", "submodule", "link", "commondir", "forged worktree"]
)
async def test_a_claim_to_another_repository_gains_nothing(project, workspace, claim):
    common = project / ".git"
    if claim == "link":
        (workspace / ".git").symlink_to(common)
    elif claim == "commondir":
        write(workspace, {".git/HEAD": "ref: refs/heads/main\n", ".git/commondir": f"{common}\n"})
    elif claim == "forged worktree":
        own = {"HEAD": "ref: refs/heads/main", "commondir": str(common), "gitdir": "../../.git"}
        write(workspace / "worktrees/a", own)
        write(workspace, {".git": "gitdir: worktrees/a\n"})
    else:
        named = git(place(claim, project), "rev-parse", "--absolute-git-dir")
        write(workspace, {".git": f"gitdir: {named}"})
    for commits in (False, True):
        async with sandbox_in(workspace, commits=commits) as sandbox:
            assert (await run(sandbox, f"test -e '{project}'")).exit_code == 1


async def test_repositories_that_are_not_the_projects_stay_unseen(project, git_home):
    make_repository(git_home)
    for folder in (git_home / "notes", project / "scratch.log"):
        folder.mkdir()
    for workspace, host_paths in [
        (git_home / "notes", True),
        (project / "scratch.log", True),
        (project / "app", False),
    ]:
        async with sandbox_in(workspace, host_paths=host_paths) as sandbox:
            assert (await run(sandbox, f"test -e '{workspace.parent}/.git'")).exit_code == 1


async def test_a_broken_index_stops_only_git(project):
    write(project, {".git/index": "broken"})
    async with sandbox_in(project / "app") as sandbox:
        result = await run(sandbox, "cat file; git status")
    assert (result.stdout, result.exit_code) == ("one\n", 128)
