"""Who is asked before a command changes the repository, and where it then runs."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from skillkit.tools import Approvals, Jobs, shell_tools
from skillkit.tools.shell.commits import GitAccess
from skillkit.tools.shell.git_commands import changes_repository
from tests.sandbox.commands import sandbox_in
from tests.sandbox.repositories import git, make_home, make_repository, write
from tests.tools.test_approvals import User

pytestmark = pytest.mark.anyio


@pytest.fixture
def project(tmp_path, monkeypatch):
    make_home(tmp_path / "home", monkeypatch)
    folder = make_repository(tmp_path / "project")
    write(folder, {"file": "two\n"})
    return folder


@asynccontextmanager
async def tools_in(project, mode, user=None, *, allowed=False, **more):
    approvals = Approvals(mode, user)
    access = GitAccess(
        open=lambda: sandbox_in(project, commits=True, **more), approvals=approvals, allowed=allowed
    )
    async with sandbox_in(project, **more) as sandbox, Jobs(sandbox) as jobs:
        yield [approvals.guard(tool) for tool in shell_tools(jobs, git=access)]


def subjects(project):
    return git(project, "log", "--format=%s").split()


@pytest.mark.parametrize(
    ("mode", "answer", "allowed", "confirm", "questions", "said"),
    [
        ("on-request", True, False, None, 1, "Exit code: 0"),
        ("on-request", True, False, "It commits.", 1, "Exit code: 0"),
        ("on-request", False, False, None, 1, "said no"),
        ("on-request", None, False, None, 0, "--allow-commits"),
        ("on-request", False, True, None, 0, "Exit code: 0"),
        ("always", True, False, None, 1, "Exit code: 0"),
        ("always", False, True, None, 1, "said no"),
        ("never", True, False, None, 0, "--allow-commits"),
        ("never", False, True, None, 0, "Exit code: 0"),
    ],
)
async def test_consent(project, bare_caller, mode, answer, allowed, confirm, questions, said):
    user = User(answer)
    async with tools_in(project, mode, None if answer is None else user, allowed=allowed) as tools:
        output = await bare_caller.use(
            tools[0], command="git commit -qam Second", confirm=confirm, wait_seconds=60
        )
    assert output.count(said) == 1
    assert len(user.asked) == questions
    assert ("Second" in subjects(project)) == (said == "Exit code: 0")


async def test_a_writable_git_folder_needs_no_consent(project, bare_caller):
    user = User(False)
    async with tools_in(project, "on-request", user, writable=[Path(".git")]) as (shell, _):
        await bare_caller.use(shell, command="git commit -qam Second", wait_seconds=60)
    assert (subjects(project), user.asked) == (["Second", "First"], [])


async def test_commands_made_together_native_ones_and_jobs(project, bare_caller):
    async with tools_in(project, "never", allowed=True) as (shell, job):

        async def use(command):
            return await bare_caller.use(shell, command=command, wait_seconds=60)

        await asyncio.gather(use("git add file"), use("git commit -qm Second"))
        item = await bare_caller.natively(shell, "git commit --allow-empty -qm Third", "git log -1")
        assert "Third" in item["output"][1]["stdout"]

        waiting = "git commit --allow-empty -qF -"
        await bare_caller.use(shell, command=waiting, stdin=True, wait_seconds=0)
        await bare_caller.use(shell, command="git tag never", wait_seconds=0)
        assert (await bare_caller.use(job, id=2, stop=True)).startswith("Stopped.")
        await bare_caller.use(job, id=1, input="Fourth", close_input=True)

        assert "run git itself" in await use("echo 'git add .' | sh")
        git(project, "worktree", "add", "linked")
        assert "make it the workspace" in await use("cd linked; git commit --allow-empty -m A")
        git(project, "worktree", "remove", "linked")
        assert "with an empty /tmp" in await use("git commit -F /tmp/message")
        refused = await use("git add .; echo broken > .git/HEAD")
        assert refused.startswith("Exit code: 1\n[Failed: the repository was left as it was")
        assert "HEAD. The files" in refused
        await bare_caller.use(shell, command="git add .; sleep 60", wait_seconds=0)
    assert subjects(project) == ["Fourth", "Third", "Second", "First"]
    assert git(project, "tag") == ""


@pytest.mark.parametrize(
    "command",
    [
        "pytest -q&&git add -A",
        "cd /home/ann/project/app\nA=b /usr/bin/git -c user.name='A B' --no-pager commit",
        "git commit -m \"$(cat <<'EOF'\nDon't say \"no\nEOF\n)\"",
        "# It's time.\nif true; then (git -C /workspace stash); fi",
        "cat > a <<EOF\nIt's\nEOF\ngit \\\n  add a",
        "git branch topic",
        "echo 2 >>top # it's fine\ngit commit -am y",
        "echo '#' a#b $# \"it's # so\"; git add .",
        "bash -lc 'cd app && git commit -am x'",
        "sh -c 'cat > a <<EOF\ntext\nEOF\ngit commit -F - <<EOF\ntext\nEOF'",
        "git tag -a v1 -m 'First one'",
    ],
)
def test_commands_that_change_the_repository(command):
    assert changes_repository(command, ["/workspace", "/home/ann/project"])


@pytest.mark.parametrize(
    "command",
    [
        "git status; git log --grep commit; git stash list",
        "git branch -a; git branch --contains HEAD; git tag 2>/dev/null; git branch > list",
        "grep -r 'git commit' .; echo git add",
        "cat > README.md <<'EOF'\ngit commit\nEOF",
        "cd /tmp/copy && git commit; git -C ~/other add .",
        "git init demo && cd demo && git add .",
        "git",
        "ls # then; git add .",
        "sh -c 'cd /tmp/a; git add .'",
    ],
)
def test_commands_that_do_not(command):
    assert not changes_repository(command, ["/workspace"])
