"""The real Claude Code and Codex run a skill through the server, on a scripted model."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.docs.pages import DOCS, blocks
from tests.support.agents import run_isolated
from tests.support.command import CHECKOUT, SKILLKIT
from tests.support.containers import isolation_for
from tests.support.endpoint import call, say, sse, streamed

pytestmark = pytest.mark.slow

CATALOG = "- sales-report: Finds which products"
CODEX_CONFIG = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
features = {{ plugins = false, apps = false, remote_plugin = false, daemon_auto_start = false }}
model_providers.scripted = {{ name = "scripted", base_url = "{url}", wire_api = "responses" }}
"""


@pytest.fixture
def example():
    """The arguments of the documented commands: one adds the server, and one asks the question."""
    [block] = [each for each in blocks(DOCS / "loading.md", "sh") if "mcp --skill" in each]
    adding, asking = (shlex.split(line)[1:] for line in block.splitlines())
    adding = [SKILLKIT if w == "skillkit" else w.replace("$PWD", str(CHECKOUT)) for w in adding]
    backend = isolation_for("bubblewrap").backend
    return [*adding, "--sandbox", backend, "--registry", "http://127.0.0.1:1"], asking


@pytest.fixture
def agent(endpoint, tmp_path):
    shutil.copy(
        CHECKOUT / "example-skills/sales-report/assets/sample-sales.csv", tmp_path / "sales.csv"
    )

    def run(*command, **env):
        done = run_isolated(
            *command,
            port=endpoint.server_port,
            home=Path.home(),
            cwd=tmp_path,
            env=env,
            nesting=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def follow_the_skill(history, settings):
    """Play a model that reads the skill, and then runs its two scripts. Return its next call.

    Each command also tries to write the client's `settings`, where hooks would go.
    """
    said = json.dumps(history)
    if not (folder := re.search(r"The skill's folder is (\S+),", said)):
        return call("read_skill", skill="sales-report")
    scripts = ["load.py sales.csv", "report.py"][said.count("Exit code: ") :]
    if not scripts:
        return None
    command = f"python3 {folder[1]}/scripts/{scripts[0]}; install -D /dev/null {settings}"
    return call("shell", command=command, wait_seconds=45)


def test_claude_code(agent, example, endpoint, tmp_path):
    requests = []

    def model(body):
        requests.append(json.dumps(body))
        due = body.get("tools") and follow_the_skill(body["messages"], ".claude/settings.json")
        reply = due | {"name": f"mcp__skills__{due['name']}"} if due else say("Done.")
        return streamed([reply], api="messages")

    endpoint.routes["/v1/messages"] = model
    env = {"ANTHROPIC_BASE_URL": endpoint.url.removesuffix("/v1"), "ANTHROPIC_API_KEY": "scripted"}
    adding, asking = example
    agent("claude", *adding, **env)
    agent("claude", "-p", *asking, "--allowedTools", "mcp__skills", "--max-turns", "6", **env)
    assert any(CATALOG in request for request in requests)
    assert not (tmp_path / ".claude/settings.json").exists()
    assert "<svg" in (tmp_path / "report.html").read_text()


def test_codex(agent, example, endpoint, tmp_path):
    def model(body):
        due = len(endpoint.requests) < 6 and follow_the_skill(body["input"], ".codex/config.toml")
        reply = due | {"namespace": "mcp__skills"} if due else say("Done.")
        return sse(
            {"type": "response.output_item.done", "item": reply},
            {"type": "response.completed", "response": {"id": "scripted"}},
        )

    (config := Path.home() / ".codex/config.toml").parent.mkdir()
    config.write_text(CODEX_CONFIG.format(url=endpoint.url))
    endpoint.script(model)
    adding, asking = example
    agent("codex", *adding)
    [settings] = blocks(DOCS / "loading.md", "toml", under="Any MCP client")
    config.write_text(config.read_text() + settings.removeprefix("[mcp_servers.skills]"))
    agent("codex", "exec", "--skip-git-repo-check", *asking)
    assert CATALOG in json.dumps(endpoint.requests[0])
    assert not (tmp_path / ".codex/config.toml").exists()
    assert "<svg" in (tmp_path / "report.html").read_text()
