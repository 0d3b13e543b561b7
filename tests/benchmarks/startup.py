"""`skillkit --help` beside a bare import of click: python -m tests.benchmarks.startup"""

import sys

from tests.benchmarks.harness import fastest, report, run
from tests.support.command import SKILLKIT

if __name__ == "__main__":
    ours, bare = fastest(
        40, lambda: run(SKILLKIT, "--help"), lambda: run(sys.executable, "-c", "import click")
    )
    print(f"--help: {ours.seconds * 1000:.0f} ms; import click: {bare.seconds * 1000:.0f} ms")
    ratio = ours.seconds / bare.seconds
    sys.exit(not report("--help beside `import click`", ratio, "times", at_most=1.3))
