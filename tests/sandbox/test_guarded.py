from dataclasses import replace

import pytest

from skillkit.sandbox import open_sandbox
from skillkit.sandbox.guarded import guarded_within, reporting_new_settings
from tests.sandbox.commands import run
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
        mv inner .cache; mkdir -p inner/.git"""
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

    with pytest.raises(KeyboardInterrupt), reporting_new_settings(replace(spec, writable=[out])):
        fail()
    first, second, *_, last = reported(caplog)
    assert (first, second, last) == (f"'{out}/.git'", rf"'{out}/\x1b00/.git'", "and 6 more")


def test_a_folder_that_cannot_be_listed_hides_nothing(workspace, monkeypatch):
    def refuse(_):
        raise PermissionError

    (workspace / ".claude").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr("os.scandir", refuse)  # Permissions do not bind root.
        assert guarded_within(workspace) == [workspace / ".claude"]
