"""The sandbox's costs beside the same commands run bare: python tests/benchmarks/sandbox.py"""

import asyncio
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from skillkit.sandbox import SandboxSpec, open_sandbox

FLOOD = "head -c 1000000000 /dev/zero"


async def bare(command):
    subprocess.run(["bash", "-c", command], check=True)


async def inside(sandbox, command):
    process = await sandbox.start(command)
    while await process.read():
        pass
    assert process.exit_code == 0


async def fresh(spec):
    async with open_sandbox(spec) as sandbox:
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
    async with open_sandbox(spec) as sandbox:
        await compare("true", 200, lambda: inside(sandbox, "true"), lambda: bare("true"))
        before = peak_megabytes()
        piped = f"{FLOOD} | cat > /dev/null"
        await compare("1 GB of output", 1, lambda: inside(sandbox, FLOOD), lambda: bare(piped))
        print(f"added to the host's peak memory: {peak_megabytes() - before:.1f} MB")
        status = await (await sandbox.start("grep VmHWM /proc/1/status")).read()
        print("the supervisor's peak memory:", *status.data.decode().split()[1:])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(SandboxSpec(workspace=Path(folder))))
