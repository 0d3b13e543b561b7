"""What the benchmarks share. Run each from the checkout: python -m tests.benchmarks.NAME"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str


def peer_python(folder, *requirements):
    """The interpreter of a new environment in `folder`, so that a peer cannot disturb ours."""
    python = Path(folder, "bin", "python")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([python, *install, *requirements], check=True)
    return python


def run(*command, code=0):
    """The wall time, peak memory and output of a whole process, which must exit with `code`."""
    # Users' interpreters keep their bytecode.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=output, stderr=output, env=env) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    assert process.returncode == code, f"exit {process.returncode}\n{text[-2000:]}"
    return Run(seconds, usage.ru_maxrss / 1024, text)


def fastest(rounds, *jobs):
    """The fastest `Run` of each job. The jobs take turns, so that all meet the same noise."""
    runs = [[job() for job in jobs] for _ in range(rounds)]
    return [min(each, key=lambda run: run.seconds) for each in zip(*runs, strict=True)]


def report(name, value, unit, *, at_least=None, at_most=None):
    """Print a figure beside its target, and return whether it was met."""
    met = value >= at_least if at_most is None else value <= at_most
    target = f"at least {at_least}" if at_most is None else f"at most {at_most}"
    print(f"{name}: {value:.2f} {unit} (target: {target}) {'met' if met else 'MISSED'}", flush=True)
    return met


def peer_npm(folder, package):
    """The folder of an npm package, newly installed under `folder`."""
    install = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", folder]
    subprocess.run([*install, package], check=True)
    return Path(folder, "node_modules", package.rpartition("@")[0])


def offline(*command):
    """`command` in a network namespace that has only loopback, so that no peer calls home."""
    script = 'ip link set lo up && exec "$@"'
    namespace = ["--net"] if os.getuid() == 0 else ["--net", "--map-current-user", "--keep-caps"]
    return ["unshare", *namespace, "sh", "-c", script, "sh", *map(str, command)]
