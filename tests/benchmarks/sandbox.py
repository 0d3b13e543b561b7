"""The sandbox's costs beside the same commands run bare: python -m tests.benchmarks.sandbox

Each time is a median, in bubblewrap, of runs that take turns with a bare `bash -c`. A call of the
shell tool is the part of an agent's step that is neither the loop nor the request. The bare flood
goes through a pipe into `cat`.
"""

import asyncio
import json
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from skillkit.model.items import ToolCall
from skillkit.sandbox import SandboxSpec, open_sandbox
from skillkit.tools import Jobs, ShellTool

FLOOD = "head -c 1000000000 /dev/zero"


async def bare(command):
    subprocess.run(["bash", "-c", command], check=True)


async def inside(sandbox, command):
    process = await sandbox.start(command)
    while await process.read():
        pass
    assert process.exit_code == 0


async def ignore(_):
    pass


async def through_the_tool(jobs, command):
    arguments = json.dumps({"command": command})
    call = ToolCall(kind="function", call_id="call", name="shell", arguments=arguments)
    assert (await ShellTool(jobs).call(call, ignore))["output"] == "Exit code: 0\n"


async def fresh(spec):
    async with open_sandbox(spec, backend="bubblewrap") as sandbox:
        await inside(sandbox, "true")


async def seconds(job):
    start = time.perf_counter()
    await job
    return time.perf_counter() - start


async def compare(name, rounds, job, baseline):
    pairs = [(await seconds(job()), await seconds(baseline())) for _ in range(rounds)]
    taken, base = map(statistics.median, zip(*pairs, strict=True))
    print(f"{name}: {taken * 1000:.1f} ms, {taken / base:.1f} times bare")


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


async def main(spec):
    await compare("open, run, close", 15, lambda: fresh(spec), lambda: bare("true"))
    async with open_sandbox(spec, backend="bubblewrap") as sandbox, Jobs(sandbox) as jobs:
        await compare("true", 200, lambda: inside(sandbox, "true"), lambda: bare("true"))
        await compare(
            "shell tool", 200, lambda: through_the_tool(jobs, "true"), lambda: bare("true")
        )
        before = peak_megabytes()
        piped = f"{FLOOD} | cat > /dev/null"
        await compare("1 GB of output", 1, lambda: inside(sandbox, FLOOD), lambda: bare(piped))
        print(f"added to the host's peak memory: {peak_megabytes() - before:.1f} MB")
        status = await (await sandbox.start("grep VmHWM /proc/1/status")).read()
        print("the supervisor's peak memory:", *status.data.decode().split()[1:])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(SandboxSpec(workspace=Path(folder))))
