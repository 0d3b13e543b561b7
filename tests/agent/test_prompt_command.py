"""`run --show-prompt`, against what `run` really sends."""

import json

import pytest

from tests.agent.test_prompt import PNG
from tests.support import needs
from tests.support.endpoint import say, shell
from tests.support.skills import make_skill


@pytest.fixture(autouse=True)
def sandboxed(monkeypatch, tmp_path):
    needs.program("bwrap")
    monkeypatch.setenv("SKILLKIT_SANDBOX", "bubblewrap")
    (tmp_path / ".git").mkdir()


def test_the_preview_is_what_is_sent(skillkit, endpoint, tmp_path, skillkit_home):
    (skillkit_home / "rules.md").write_text("Be terse.")
    (skillkit_home / "config.toml").write_text(
        'instructions_file = "rules.md"\n'
        'developer_instructions = "Answer in French."\n'
        'project_doc_fallbacks = ["CLAUDE.md"]\n'
    )
    (tmp_path / "CLAUDE.md").write_text("Use tabs.")
    (tmp_path / "a.png").write_bytes(PNG)
    run = ("run", "--no-discover", "--skill", make_skill(tmp_path), "--image-file", "a.png")
    shown = skillkit.json(*run, "--show-prompt", "--json", "Use $greeter")
    assert endpoint.requests == []
    assert shown["instructions"] == "Be terse."
    assert [part["name"] for part in shown["parts"] if part["role"]] == [
        *("permissions", "developer_instructions", "agents_md", "skills_instructions"),
        *("environment_context", "message", "image", "skill greeter"),
    ]
    skillkit(*run, "Use $greeter")
    [sent] = endpoint.requests
    for field in ("instructions", "tools", "input"):
        assert shown[field] == sent[field]


def test_a_resumed_thread_is_shown_whole_with_its_changes(skillkit, endpoint, tmp_path):
    endpoint.script([shell("echo $((6*7))")], [say("Done.")])
    skillkit("run", "--no-discover", "go")
    assert len(json.dumps(endpoint.requests[0])) < 6000
    (tmp_path / "AGENTS.md").write_text("Use \x1b[2Jtabs.")
    shown = skillkit("run", "--resume", "last", "--mode", "read-only", "--show-prompt").stdout
    assert shown.index("function_call_output") < shown.index('<permissions replaces="earlier">')
    assert "Use \\x1b[2Jtabs." in shown
    assert shown.splitlines()[-1].startswith("total, estimated")
