import pytest

from skillkit.tools import PlanTool, ToolError
from skillkit.tools.events import PlanStep

pytestmark = pytest.mark.anyio


def pending(text):
    return {"step": text, "status": "pending"}


async def test_a_plan_is_passed_on(bare_caller):
    plan = [{"step": " Read\n", "status": "completed"}, pending("Write")]
    assert await bare_caller.use(PlanTool(), plan=plan, explanation="Halfway.") == "Plan updated."
    (update,) = bare_caller.events
    assert update.steps == (PlanStep("Read", "completed"), PlanStep("Write", "pending"))
    assert update.explanation == "Halfway."


@pytest.mark.parametrize(
    ("plan", "fault"),
    [
        ([{"step": "Read", "status": "done"}], "plan: 0: status: .*'completed'"),
        ([pending(" ")], "needs some text"),
        (51 * [pending("Read")], "50 steps"),
        ([pending(4001 * "a")], "4000 characters"),
        (1000 * ["Read"], "plan: 9: [^;]*$"),
    ],
)
async def test_a_bad_plan_is_explained_and_not_shown(bare_caller, plan, fault):
    with pytest.raises(ToolError, match=fault):
        await bare_caller.use(PlanTool(), plan=plan)
    assert not bare_caller.events
