"""Define the `update_plan` tool. The plan lives in the thread, as the last call's arguments."""

from typing import Literal

from skillkit.tools.events import PlanStep, PlanUpdated
from skillkit.tools.protocol import Arguments, Emit, FunctionTool, ToolError

# A plan outlives compaction, so it must leave room for the work.
MAX_STEPS = 50
MAX_CHARACTERS = 4000


class StepArguments(Arguments):
    step: str
    status: Literal["pending", "in_progress", "completed"]


class PlanArguments(Arguments):
    plan: list[StepArguments]
    explanation: str | None = None


class PlanTool(FunctionTool[PlanArguments]):
    name = "update_plan"
    description = "Show the user your plan for a long task. Give every step each time."
    arguments = PlanArguments

    async def run(self, arguments: PlanArguments, call_id: str, emit: Emit) -> str:
        steps = tuple(PlanStep(each.step.strip(), each.status) for each in arguments.plan)
        explanation = (arguments.explanation or "").strip()
        length = len(explanation) + sum(len(each.step) for each in steps)
        if len(steps) > MAX_STEPS or length > MAX_CHARACTERS:
            raise ToolError(
                f"the plan is unchanged; keep it to {MAX_STEPS} steps "
                f"and {MAX_CHARACTERS} characters"
            )
        if not all(each.step for each in steps):
            raise ToolError("the plan is unchanged; every step needs some text")
        await emit(PlanUpdated(call_id=call_id, steps=steps, explanation=explanation))
        return "Plan updated."
