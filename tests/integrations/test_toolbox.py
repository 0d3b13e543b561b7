"""The tools that every adapter offers, and their container's lifetime, with a real sandbox."""

import asyncio
import gc
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest

import skillkit
from skillkit.agent import ContainerOptions, open_agent
from skillkit.agent.consent import apply_grants
from skillkit.errors import ConfigError, SandboxError, SkillkitError
from skillkit.integrations.adapter import Adapter
from skillkit.integrations.background import BackgroundToolbox
from skillkit.integrations.toolbox import open_toolbox, tool_specs
from skillkit.model import ScriptedModel
from tests.integrations.skills import make_fetcher
from tests.support import needs
from tests.support.skills import make_skill

pytestmark = pytest.mark.anyio

BUBBLEWRAP = ContainerOptions(backend="bubblewrap")
HOLD_LOCK = {"command": "flock lock sh -c 'touch held; sleep 600'", "wait_seconds": 600}


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def opener(work):
    needs.program("bwrap")
    return partial(open_toolbox, workspace=work, container=BUBBLEWRAP)


async def until_exists(path):
    while not path.exists():
        await asyncio.sleep(0.01)


def toolbox_threads():
    return [thread for thread in threading.enumerate() if thread.name == "skillkit-toolbox"]


async def test_references_and_loaded_skills_are_mounted_and_listed(opener, tmp_path):
    loaded = skillkit.load(make_skill(tmp_path, "loaded"))
    async with opener(make_skill(tmp_path, "named"), loaded) as toolbox:
        assert "<location>/skills/named/SKILL.md</location>" in toolbox.instructions
        assert f"<cwd>{tmp_path / 'work'}</cwd>" in toolbox.instructions
        listed = await toolbox.call("shell", {"command": "ls /skills"})
        assert listed.text == "Exit code: 0\nloaded\nnamed\n"
        for name, arguments, fault in [
            ("shell", "{", "Invalid JSON"),
            ("shell", {"cmd": "ls"}, "command: Field required"),
            ("view_image", {"path": "none.png"}, "does not exist"),
            ("bash", {}, "there is no tool 'bash'"),
        ]:
            result = await toolbox.call(name, arguments)
            assert result.is_error
            assert fault in result.text
    with pytest.raises(SandboxError, match="has been closed"):
        await toolbox.call("search_skills", {"query": "named"})


@pytest.mark.slow
async def test_a_large_catalog_has_the_tools_of_a_run(opener, work, tmp_path):
    for number in range(9):
        make_skill(tmp_path / "many", f"skill-{number}", description="Word. " * 160)
    skills = skillkit.load(tmp_path / "many")
    model = ScriptedModel([])
    async with open_agent(model, skills=skills, workspace=work, container=BUBBLEWRAP) as agent:
        own = {tool.name: tool.definition for tool in agent.tools()}
    assert len(tool_specs()) == 5
    assert all(vars(spec).items() <= own[spec.name].items() for spec in tool_specs())
    async with opener(skills) as small, opener(skills, context_window=1_000_000) as large:
        assert "too many to list" in small.instructions
        assert "too many to list" not in large.instructions


@pytest.mark.slow
async def test_asking_grants_nothing_and_a_grant_is_remembered(opener, tmp_path):
    fetcher, warnings = make_fetcher(tmp_path), []
    async with opener(fetcher, on_warning=warnings.append) as toolbox:
        assert "Network: none" in toolbox.instructions
    assert "fetcher goes without what was not granted" in warnings[0]
    assert "apply_grants, grant=True" in warnings[0]
    for consent in (partial(apply_grants, grant=True), None):
        async with opener(fetcher, consent=consent) as toolbox:
            assert "Network: only fetcher.invalid" in toolbox.instructions


@pytest.mark.slow
async def test_a_missing_package_is_told_to_the_developer_and_the_model(opener, tmp_path):
    skill, warnings = make_skill(tmp_path, files={"run.py": "import torch\n"}), []
    async with opener(skill, on_warning=warnings.append) as toolbox:
        assert "Packages that skills use: torch" in toolbox.instructions
    assert "torch" in warnings[0]
    assert "install_deps=True" in warnings[0]


@pytest.mark.slow
async def test_cancelling_a_call_stops_its_command(opener, work):
    background = BackgroundToolbox(opener)
    holding = asyncio.create_task(background.acall("shell", HOLD_LOCK))
    await until_exists(work / "held")
    holding.cancel()
    after = await background.acall("shell", {"command": "flock lock echo free", "wait_seconds": 30})
    background.close()
    assert after.text == "Exit code: 0\nfree\n"


@pytest.mark.slow
async def test_closing_ends_the_calls_of_other_threads(opener, work):
    background = BackgroundToolbox(opener)
    with ThreadPoolExecutor() as pool:
        holding = pool.submit(background.call, "shell", HOLD_LOCK)
        await until_exists(work / "held")
        background.close()
        assert holding.result(30).text.startswith("Stopped.")
    assert not toolbox_threads()
    with pytest.raises(SandboxError, match="has been closed"):
        background.call("shell", {"command": "true"})


@pytest.mark.slow
async def test_a_failure_to_open_is_raised_and_does_not_last(opener, tmp_path):
    background = BackgroundToolbox(partial(opener, tmp_path / "greeter"))
    with pytest.raises(SkillkitError, match="greeter"):
        background.call("shell", {"command": "true"})
    make_skill(tmp_path, "greeter")
    assert "greeter" in background.call("shell", {"command": "ls /skills"}).text
    background.close()


@pytest.mark.slow
async def test_a_lost_sandbox_is_told_to_the_model_and_replaced(opener, work):
    background = BackgroundToolbox(opener)
    for call in (background.acall, partial(asyncio.to_thread, background.call)):
        holding = asyncio.create_task(call("shell", HOLD_LOCK))
        await until_exists(work / "held")
        [thread] = toolbox_threads()
        [sandbox] = Path(f"/proc/self/task/{thread.native_id}/children").read_text().split()
        os.kill(int(sandbox), signal.SIGKILL)
        lost = await holding
        assert lost.is_error
        assert "The next call gets a new sandbox" in lost.text
        assert (await call("shell", {"command": "rm held"})).text.strip() == "Exit code: 0"
    background.close()
    assert not toolbox_threads()


@pytest.mark.slow
def test_a_toolbox_that_is_dropped_unclosed_gives_up_its_sandbox(opener):
    background = BackgroundToolbox(opener)
    background.open().result()
    [thread] = toolbox_threads()
    del background
    gc.collect()
    thread.join(60)
    assert not toolbox_threads()


def test_the_programs_own_folder_is_never_the_workspace_by_default():
    for make in (Adapter, open_toolbox):
        with pytest.raises(TypeError, match="workspace"):
            make("./greeter")


def test_an_error_that_names_a_flag_says_what_to_pass_instead(work, monkeypatch):
    monkeypatch.setenv("PATH", str(work))
    adapter = Adapter(workspace=work, container=BUBBLEWRAP)
    with pytest.raises(SandboxError, match="--sandbox is container=ContainerOptions"), adapter:
        pass


@pytest.mark.slow
def test_a_forked_worker_gets_a_container_of_its_own(opener, work):
    background = BackgroundToolbox(opener)
    background.call("shell", {"command": "touch /tmp/of-the-parent"})

    def work_in_child():
        background.call("shell", {"command": "ls /tmp > listed"})
        background.close()

    child = multiprocessing.get_context("fork").Process(target=work_in_child)
    child.start()
    child.join(60)
    child.kill()
    assert "of-the-parent" not in (work / "listed").read_text()
    assert "of-the-parent" in background.call("shell", {"command": "ls /tmp"}).text
    background.close()


async def test_loading_leaves_the_loop_free_and_can_be_cancelled(work):
    asked, answered = threading.Event(), threading.Event()

    def consent(_, options):
        asked.set()
        answered.wait(30)
        return options

    adapter = Adapter(workspace=work, container=BUBBLEWRAP, consent=consent)
    entering = asyncio.create_task(adapter.__aenter__())
    await asyncio.to_thread(asked.wait)
    entering.cancel()
    answered.set()
    with pytest.raises(asyncio.CancelledError):
        await entering
    assert not toolbox_threads()


@pytest.mark.parametrize(
    ("extra", "package"),
    [("openai-agents", "agents"), ("pydantic-ai", "pydantic_ai"), ("langchain", "langchain")],
)
def test_a_missing_framework_names_its_extra(monkeypatch, extra, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ConfigError) as raised:
        import_module(f"skillkit.integrations.{extra.replace('-', '_')}")
    assert f"pip install '.[{extra}]'" in raised.value.hint
