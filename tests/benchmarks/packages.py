"""A run whose packages are cached beside one with none: python -m tests.benchmarks.packages

The skill imports Python and npm packages from this machine's own indexes, and one that does not
exist. Each time is from the command's start to its first request, which a scripted model answers.
"""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.benchmarks.harness import Run, fastest, report, run
from tests.support.command import SKILLKIT
from tests.support.endpoint import ScriptedEndpoint, say
from tests.support.skills import make_skill

ROUNDS = 15
SCRIPTS = {
    "scripts/report.py": "import openpyxl, pandas, PIL, skillkit_benchmark_absent",
    "scripts/report.js": "require('docx')",
}


def to_first_request(endpoint, workspace, skill):
    arrivals = []
    endpoint.script(lambda _: arrivals.append(time.perf_counter()) or [say("Done.")])
    flags = ["--sandbox", "bubblewrap", "--base-url", endpoint.url, "--model", "scripted"]
    flags += ["--workspace", workspace, "--no-discover", "--skill", skill, "--install-deps"]
    start = time.perf_counter()
    done = run(SKILLKIT, "run", *flags, "go")
    return Run(arrivals[0] - start, done.megabytes, done.output)


def main():
    with tempfile.TemporaryDirectory() as scratch, ScriptedEndpoint() as endpoint:
        os.environ["SKILLKIT_HOME"] = f"{scratch}/home"
        (workspace := Path(scratch, "work")).mkdir()
        skills = make_skill(Path(scratch), "plain"), make_skill(Path(scratch), files=SCRIPTS)
        jobs = [partial(to_first_request, endpoint, workspace, skill) for skill in skills]
        first = jobs[1]()
        assert first.output.count("left out") == 1, first.output
        plain, cached = fastest(ROUNDS, *jobs)
    print(
        f"no packages {plain.seconds * 1000:.0f} ms; cached {cached.seconds * 1000:.0f} ms; "
        f"the first run {first.seconds:.1f} s"
    )
    ratio = cached.seconds / plain.seconds
    return report("a start with cached packages against none", ratio, "times", at_most=1.2)


if __name__ == "__main__":
    sys.exit(not main())
