import os
import subprocess

import pytest
from markdown_it import MarkdownIt

from tests.examples.skills import follow_steps
from tests.support import needs


@pytest.fixture
def git(tmp_path, monkeypatch):
    program = needs.program("git")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)

    def run(*arguments):
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = [program, *author, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    run("init", "--quiet")
    return run


@pytest.fixture
def commit(git, tmp_path):
    def run(message):
        (tmp_path / "file").write_text(message)
        git("add", "file")
        git("commit", "--message", message)
        return git("rev-parse", "--short", "HEAD")

    run("Start")
    git("tag", "v1")
    return run


def test_the_steps_group_the_changes_since_the_last_tag(git, commit, tmp_path):
    fix = commit("parser: fix a crash")
    feature = commit("feat(api): list by `user_id`")
    footer = commit("fix: rename a flag\n\nBREAKING CHANGE: pass --out\nin scripts.\nRefs: 12")
    bang = commit("chore!: need Python 3")
    other = commit("Address feedback")
    commit("feat: a bad idea")
    git("revert", "--no-edit", "HEAD")
    git("tag", "v2")

    assert follow_steps("release-notes", tmp_path).strip().split("\n\n") == [
        "# v2",
        "5 changes since v1.",
        "## Breaking changes",
        f"- rename a flag ({footer})\n  - pass --out in scripts.\n- need Python 3 ({bang})",
        "## Features",
        f"- **api:** list by `user_id` ({feature})",
        "## Fixes",
        f"- parser: fix a crash ({fix})",
        "## Other changes",
        f"- Address feedback ({other})",
    ]


def test_a_reverted_revert_leaves_the_change_in(git, commit, script):
    feature = commit("Add search")
    git("revert", "--no-edit", "HEAD")
    git("revert", "--no-edit", "HEAD")
    assert script("notes.py") == (
        f"# Unreleased\n\n1 change since v1.\n\n## Features\n\n- Add search ({feature})\n"
    )


def test_a_subject_stays_text(commit, script):
    commit("1. Allow <img> and [a](b) in __init__")
    page = MarkdownIt().render(script("notes.py"))
    assert "<li>1. Allow &lt;img&gt; and [a](b) in __init__ (" in page


def test_the_first_release_covers_all_history(commit, script):
    commit("Add search")
    assert script("notes.py", "--to", "v1").startswith("# v1\n\n1 change since the project began.")


def test_a_range_that_cannot_be_read_says_why(git, commit, script, tmp_path):
    commit("Add search")
    git("clone", "--quiet", "--depth=1", tmp_path.as_uri(), "shallow")
    assert "'v9' names no commit" in script("notes.py", "--from", "v9", status=1)
    assert "older ref" in script("notes.py", "--from", "HEAD", "--to", "v1", status=1)
    assert "--repo" in script("notes.py", "--repo", "absent", status=1)
    assert "--unshallow" in script("notes.py", "--repo", "shallow", status=1)
