"""What `run` and `run --resume` do, from Python."""

from functools import partial

import pytest

from skillkit import load
from skillkit.agent import ContainerOptions
from skillkit.agent.consent import apply_grants
from skillkit.agent.session import open_session, plan_session
from skillkit.agent.threads import ThreadDetails, Threads
from skillkit.sandbox.egress import NetworkPolicy, Secret
from tests.support.containers import isolation_for
from tests.support.endpoint import say, shell
from tests.support.skills import DESCRIPTION, make_skill

ASKS = 'metadata:\n  skillkit-network: "api.test"\n  skillkit-secrets: "API_TOKEN@api.test"'


@pytest.fixture
def skill(tmp_path):
    return make_skill(tmp_path / "skills", description=f"{DESCRIPTION}\n{ASKS}")


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.mark.anyio
async def test_a_resumed_session_keeps_its_skills_and_settings_but_not_its_access(
    endpoint, skill, workspace
):
    endpoint.script([say("Hello.")], [shell("ls /skills; touch made")], [say("Done.")])
    container = ContainerOptions(
        backend=isolation_for("bubblewrap").backend, mode="read-only", allow_commits=True
    )
    first = plan_session(str(skill), workspace=workspace, container=container, model="chosen")
    async with open_session(first) as session:
        *_, ended = [event async for event in session.run("Remember the heron.")]
    assert ended.answer == "Hello."

    second = plan_session(resume="last")
    assert not second.container.allow_commits
    async with open_session(second) as resumed:
        *_, ended = [event async for event in resumed.run("Go on.")]
    assert (resumed.thread.id, resumed.thread.usage.total_tokens) == (session.thread.id, 330)
    assert "To give it again, add: --allow-commits" in resumed.warnings[0]
    request = endpoint.requests[-1]
    assert request["model"] == "chosen"
    assert "Remember the heron." in str(request["input"])
    assert "greeter" in request["input"][-1]["output"]
    assert not (workspace / "made").exists()


@pytest.mark.usefixtures("endpoint")
def test_what_the_caller_chooses_beats_what_the_thread_kept(workspace):
    with Threads() as threads:
        kept = {"sandbox": "none", "mode": "workspace-write", "compact_at": 900}
        threads.create(ThreadDetails(str(workspace), settings=kept))
    chosen = ContainerOptions(backend="bubblewrap", mode="read-only")
    plan = plan_session(resume="last", container=chosen)
    assert (plan.container.backend, plan.container.mode) == ("bubblewrap", "read-only")
    assert (plan.workspace, plan.agent.compact_at) == (workspace, 900)


@pytest.mark.usefixtures("endpoint")
def test_a_callback_is_asked_once_and_its_yes_is_remembered(skill, workspace):
    asked = []

    def approve(requests):
        asked.extend((each.skill.name, each.hosts, each.secrets) for each in requests)
        return True

    planned = partial(plan_session, str(skill), workspace=workspace, sandbox="bubblewrap")
    assert not planned().container.network
    for _ in range(2):
        assert planned(consent=partial(apply_grants, ask=approve)).container.network
    assert asked == [("greeter", ["api.test"], ["API_TOKEN@api.test"])]
    assert planned().container.network.allowed == ["api.test"]


@pytest.mark.parametrize("answer", [False, None, "no"])
def test_only_true_grants(skill, answer):
    assert not apply_grants(load(skill), ContainerOptions(), ask=lambda _: answer).network


def test_a_refusal_is_logged_where_nobody_can_be_asked(skill, caplog):
    assert not apply_grants(load(skill), ContainerOptions()).network
    assert "greeter goes without what was not granted" in caplog.text


def test_the_callers_own_secret_keeps_its_value_and_is_not_remembered(skill, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "from-the-environment")
    own = NetworkPolicy(secrets=[Secret("API_TOKEN", "API.test", "from-the-caller")])
    granted = apply_grants(load(skill), ContainerOptions(network=own))
    assert granted.network.secrets == [Secret("API_TOKEN", "api.test", "from-the-caller")]
    assert not apply_grants(load(skill), ContainerOptions()).network
