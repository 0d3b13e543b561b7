"""Finding an agent's program and choosing its endpoint. Nothing is started or contacted."""

import pytest

from skillkit.agent import ContainerOptions
from skillkit.errors import SkillkitError
from skillkit.evals.agents.choice import choose_agent
from skillkit.evals.agents.codex import CODEX
from skillkit.evals.agents.installation import find_installation
from skillkit.evals.plan import plan_eval
from tests.support.skills import make_skill

BINARY, WRAPPER = "\x7fELF", "#!/usr/bin/env node\n"
LOCAL = "http://127.0.0.1:9/v1"
PACKAGE = "lib/node_modules/@openai/codex"
VENDORED = "codex-linux-x64/vendor/x86_64-unknown-linux-musl"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.fixture
def commands(user_home, monkeypatch):
    (folder := user_home / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def choose(commands, monkeypatch):
    for name in ("codex", "claude"):
        write(commands / name, BINARY)
    monkeypatch.setenv("OPENAI_API_KEY", "openai-key")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "anthropic-key")

    def choose(agent, **settings):
        endpoint = choose_agent(agent, ContainerOptions(backend="bubblewrap"), settings).endpoint
        return endpoint.base_url, endpoint.api, endpoint.api_key, endpoint.model

    return choose


def test_each_agent_goes_to_its_vendor_with_that_vendor_s_key(choose):
    assert choose("codex")[:3] == ("https://api.openai.com/v1", "responses", "openai-key")
    assert choose("claude")[:3] == ("https://api.anthropic.com/v1", "messages", "anthropic-key")


def test_one_server_serves_both_and_gets_no_key_of_anthropic_s(choose):
    assert choose("codex", base_url=LOCAL, model="a") == (LOCAL, "responses", "openai-key", "a")
    assert choose("claude=b:7", base_url=LOCAL, model="a") == (
        LOCAL,
        "messages",
        "openai-key",
        "b:7",
    )


def test_each_vendor_s_variable_gives_its_agent_an_address(choose, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", LOCAL)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:8")
    assert choose("codex=a")[:3] == (LOCAL, "responses", "openai-key")
    assert choose("claude")[:3] == ("http://127.0.0.1:8/v1", "messages", "anthropic-key")


def test_an_agent_s_own_profile_replaces_the_shared_endpoint(choose):
    shared = {"base_url": LOCAL, "model": "a", "api_key": "local-key"}
    assert choose("claude@ollama", **shared) == ("http://localhost:11434/v1", "messages", None, "a")
    assert choose("claude@anthropic", **shared)[2:] == choose("claude")[2:]


@pytest.mark.parametrize(
    ("agent", "settings", "unset", "message"),
    [
        ("cursor", {}, "", "there is no agent 'cursor'"),
        ("claude=", {}, "", "there is no agent"),
        ("claude@openai", {}, "", "claude needs the messages API"),
        ("codex", {"profile": "anthropic"}, "", "codex needs the responses API"),
        ("codex", {"base_url": LOCAL, "api": "chat"}, "", "is set up for chat"),
        ("claude", {"model": "gpt-5.5"}, "", "anthropic, which has no model gpt-5.5"),
        ("codex", {"model": "claude-x"}, "", "openai, which has no model claude-x"),
        ("claude", {}, "ANTHROPIC_API_KEY", "no key for anthropic"),
        ("codex", {}, "OPENAI_API_KEY", "no key for openai"),
        ("claude", {"base_url": "https://api.anthropic.com"}, "ANTHROPIC_API_KEY", "no key for"),
        ("codex", {"sandbox": "none"}, "", "cannot run with --sandbox none"),
        ("codex", {"sandbox": "kubernetes"}, "", "a pod cannot mount"),
    ],
)
def test_a_mismatch_is_an_error_up_front(choose, monkeypatch, agent, settings, unset, message):
    monkeypatch.delenv(unset, raising=False)
    with pytest.raises(SkillkitError, match=message):
        choose(agent, **settings)


def test_all_agents_share_a_grader_and_no_run(choose, tmp_path):
    cases = "cases: [{name: a, prompt: Hi., checks: [{expect: It greets.}]}]"
    skill = make_skill(tmp_path, files={"evals/cases.yaml": cases})
    agents = ("skillkit", "codex", "codex=gpt-x", "claude")
    plans = [plan_eval(skill, agent=agent, sandbox="bubblewrap") for agent in agents]
    assert all(plan.grader == plans[0].endpoint for plan in plans)
    assert len({plan.fingerprint for plan in plans}) == len(agents)
    with pytest.raises(SkillkitError, match="no model is configured to grade"):
        plan_eval(skill, agent="codex=a", base_url=LOCAL, sandbox="bubblewrap")


def test_a_linked_binary_is_mounted_without_its_neighbours(commands, user_home):
    binary = write(user_home / ".local/share/codex/1.0", BINARY)
    (commands / "codex").symlink_to(binary)
    helper = write(binary.with_name("codex-code-mode-host"), BINARY)
    write(binary.with_name("auth.json"), "{}")
    mounts, command = find_installation(CODEX)
    assert [(each.source, each.writable) for each in mounts] == [(binary, False), (helper, False)]
    assert command == mounts[0].target


@pytest.mark.parametrize("scope", [f"{PACKAGE}/node_modules/@openai", "lib/node_modules/@openai"])
@pytest.mark.parametrize("manager", ["npm", "pnpm"])
def test_a_node_wrapper_gives_way_to_its_binary_and_helpers(commands, user_home, scope, manager):
    wrapper = write(user_home / PACKAGE / "bin/codex.js", WRAPPER)
    write((root := user_home / scope / VENDORED) / "bin/codex", BINARY)
    write(root / "codex-package.json", "{}")
    if manager == "npm":
        (commands / "codex").symlink_to(wrapper)
    else:
        write(commands / "codex", f'#!/bin/sh\nexec node "$basedir/../{PACKAGE}/bin/codex.js" "$@"')
    [mount], command = find_installation(CODEX)
    assert (mount.source, command) == (root, f"{mount.target}/bin/codex")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "not on your PATH"),
        ("\xcf\xfa\xed\xfe", "not a Linux program"),
        ("#!/bin/sh", "a script"),
    ],
)
def test_a_program_that_cannot_be_mounted_is_named(commands, content, message):
    if content:
        write(commands / "codex", content)
    with pytest.raises(SkillkitError, match=message):
        find_installation(CODEX)


def test_a_folder_of_skills_is_not_taken_for_its_first(tmp_path):
    make_skill(tmp_path)
    with pytest.raises(SkillkitError, match=r"has no SKILL\.md\s+Give one .* such as .*greeter"):
        plan_eval(tmp_path)
