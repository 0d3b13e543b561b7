"""The tools as an agent has them, with a scripted model, a real sandbox and the real proxy."""

import json

import pytest

from skillkit.agent import AgentOptions, open_agent
from skillkit.model import ScriptedModel
from tests.support import needs
from tests.support.endpoint import call, outputs, say, shell
from tests.tools.test_patch_hunks import envelope
from tests.tools.test_view_image import png

pytestmark = pytest.mark.anyio


async def results_of(workspace, *calls, **options):
    """What the model hears when it makes `calls`, one a step."""
    needs.program("bwrap")
    replies = iter([*([each] for each in calls), [say("Done.")]])
    model = ScriptedModel(lambda _: next(replies))
    async with open_agent(model, workspace=workspace, **options) as agent:
        async for _ in agent.run("go"):
            pass
        return outputs(agent.history.items)


async def test_with_nobody_to_ask_the_run_goes_on_without_its_commands(tmp_path):
    (tmp_path / "chart.png").write_bytes(png())
    declined, planned, (image,) = await results_of(
        tmp_path,
        shell("touch ran"),
        call("update_plan", plan=[{"step": "Look", "status": "in_progress"}]),
        call("view_image", path="chart.png"),
        options=AgentOptions(approval="always"),
    )
    assert "nobody to ask" in declined
    assert not (tmp_path / "ran").exists()
    assert planned == "Plan updated."
    assert image["image_url"].startswith("data:image/png")


def test_run_reports_a_patch_as_a_file_change(skillkit, endpoint, tmp_path):
    needs.program("bwrap")
    work = tmp_path / "work"
    work.mkdir()
    (work / "a").write_text("one\n")
    patch = envelope("*** Update File: a\n*** Move to: b\n-one\n+two")
    endpoint.script([call("apply_patch", input=patch)], [say("Done.")])
    printed = skillkit("run", "--sandbox", "bubblewrap", "--workspace", work, "--json", "go")
    items = [json.loads(line).get("item") for line in printed.stdout.splitlines()]
    assert next(filter(None, items)) == {
        "id": "item_0",
        "type": "file_change",
        "changes": [{"path": "a", "kind": "delete"}, {"path": "b", "kind": "add"}],
        "status": "completed",
    }
    assert (work / "b").read_text() == "two\n"


async def test_an_approved_host_reaches_the_proxy_and_opens_no_private_address(tmp_path, endpoint):
    needs.program("curl")

    async def agree(_):
        return True

    approved, fetched = await results_of(
        tmp_path,
        call("request_network", host=endpoint.url, reason="To list the models."),
        shell(f"curl -s --noproxy '' {endpoint.url}/models", wait_seconds=60),
        options=AgentOptions(approval="on-request"),
        ask=agree,
    )
    assert approved.startswith("Approved")
    assert f"network denied 127.0.0.1:{endpoint.server_port}" in fetched
    assert "is in the container itself" in fetched
    assert "scripted" not in fetched
