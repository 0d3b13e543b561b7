"""Carry out a `shell_call`, the Responses API's own form of a call to the shell."""

from pydantic import Field

from skillkit.model.items import Item, shell_output
from skillkit.tools.protocol import Arguments, Emit
from skillkit.tools.shell.jobs import OUTPUT_CEILING, OUTPUT_LIMIT, Jobs, Result, Starter

# This form has no way to come back to a command, so none may run for ever.
DEFAULT_TIMEOUT_MS = 120_000
MAX_TIMEOUT_MS = 3_600_000
MAX_COMMANDS = 64
SKIPPED = Result("", "[Not run, because an earlier command timed out.]\n", None)


class ShellAction(Arguments):
    commands: list[str] = Field(min_length=1, max_length=MAX_COMMANDS)
    timeout_ms: int | None = Field(default=None, ge=0)
    max_output_length: int | None = Field(default=None, ge=0)

    def __str__(self) -> str:
        """Show each command apart, so that a quote which one leaves open cannot hide the next."""
        if (count := len(self.commands)) == 1:
            return self.commands[0]
        return "\n".join(
            f"# {number} of {count}, in a new shell\n{command}"
            for number, command in enumerate(self.commands, 1)
        )


async def run_action(
    jobs: Jobs, action: ShellAction, call_id: str, emit: Emit, starter: Starter | None = None
) -> Item:
    """Run the commands in turn. Each may use an even share of the output that is left."""
    timeout = min(action.timeout_ms or DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS) / 1000
    wanted = action.max_output_length
    room = OUTPUT_LIMIT if wanted is None else min(wanted, OUTPUT_CEILING)
    results: list[Result] = []
    for command in action.commands:
        if results and results[-1].exit_code is None:
            results.append(SKIPPED)
            continue
        share = room // (len(action.commands) - len(results))
        result = await jobs.run(
            command, call_id=call_id, emit=emit, timeout=timeout, limit=share, starter=starter
        )
        room -= min(share, len(result.stdout) + len(result.stderr))
        results.append(result)
    return shell_output(call_id, map(_entry, results), wanted)


def _entry(result: Result) -> Item:
    code = result.exit_code
    outcome = {"type": "timeout"} if code is None else {"type": "exit", "exit_code": code}
    return {"stdout": result.stdout, "stderr": result.stderr, "outcome": outcome}
