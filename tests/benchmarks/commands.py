"""Commands that run together, and one that floods: python -m tests.benchmarks.commands

It drives the loop with a scripted model. One step of eight `sleep 1` is timed against a step of
one, and the peak memory of a run that prints 1 GB is compared with that of one that prints nothing.
"""

import asyncio
import sys
import tempfile
import time

from skillkit.agent import open_agent
from skillkit.model import ScriptedModel, items
from tests.benchmarks.harness import fastest, report, run

FLOOD = "yes 'a line of a very long log' | head -c 1000000000"


async def one_step(command, count):
    """Print the seconds that the loop takes over `count` calls of a scripted model."""
    arguments = {"command": command, "wait_seconds": 600}
    calls = [items.function_call(f"call_{n}", "shell", arguments) for n in range(count)]
    replies = iter([calls, [items.assistant_message("Done.")]])
    with tempfile.TemporaryDirectory() as folder:
        async with open_agent(ScriptedModel(lambda _: next(replies)), workspace=folder) as agent:
            start = time.perf_counter()
            async for _ in agent.run("go"):
                pass
            print(time.perf_counter() - start)
    results = [
        item["output"] for item in agent.history.items if item["type"] == "function_call_output"
    ]
    assert [result.partition("\n")[0] for result in results] == ["Exit code: 0"] * count
    assert command != FLOOD or "999968000 characters cut" in results[0]


def measure(command, count=1):
    """Each step has its own process, because peak memory never falls."""
    return run(sys.executable, "-m", __spec__.name, command, str(count))


def main():
    one, eight = fastest(3, lambda: measure("sleep 1"), lambda: measure("sleep 1", 8))
    ratio = float(eight.output) / float(one.output)
    added = measure(FLOOD).megabytes - one.megabytes
    met = [
        report("eight `sleep 1` in one step", ratio, "times one", at_most=1.15),
        report("memory added by 1 GB of output", added, "MB", at_most=50),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(one_step(sys.argv[1], int(sys.argv[2])))
    else:
        sys.exit(main())
