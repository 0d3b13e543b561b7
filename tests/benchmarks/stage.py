"""Staging 50 cached, pinned skills beside staging one: python -m tests.benchmarks.stage

The skills come from a real registry, which is stopped before anything is timed. Each run stages
into a new folder. The target is for the installed command, whose start is most of its time for
one skill. Within a process there is no such fixed cost, and every skill is still hashed and
copied, so that ratio is printed with no target.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import skillkit
from skillkit.bundle import read_folder
from skillkit.client.registry import connect
from tests.benchmarks.harness import Run, fastest, report, run
from tests.benchmarks.install import write_skills
from tests.support.command import SKILLKIT
from tests.support.registry import running_registry
from tests.support.skills import tree

COUNT = 50
ROUNDS = 7


def fill_cache(folder):
    """Publish and load the skills, and give each one's pin with its source folder."""
    pins = {}
    with running_registry(folder / "registry", stderr=subprocess.DEVNULL) as registry:
        os.environ.update(registry.env)
        with connect() as client:
            for skill in write_skills(folder / "source", COUNT):
                pins[client.publish(read_folder(skill), name=skill.name).version.pin] = skill
        skillkit.load(*pins)
    return pins


def by_command(pins, into):
    done = run(SKILLKIT, "stage", *pins, "--into", into)
    assert "warning" not in done.output, done.output  # As when it asks the stopped registry.
    return done


def in_process(pins, into):
    start = time.perf_counter()
    skillkit.load(*pins).stage(into)
    return Run(time.perf_counter() - start, 0, "")


def checked(stage, pins, into):
    done = stage(pins, into)
    assert all(tree(into / skill.name) == tree(skill) for skill in pins.values())
    shutil.rmtree(into)
    return done


def ratio(title, stage, pins, into):
    first = dict([next(iter(pins.items()))])
    jobs = (partial(checked, stage, each, into) for each in (first, pins))
    one, many = (done.seconds for done in fastest(ROUNDS, *jobs))
    print(f"{title}: one skill {one * 1000:.1f} ms; {COUNT} skills {many * 1000:.1f} ms")
    return many / one


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SKILLKIT_HOME"] = f"{scratch}/home"
        pins, into = fill_cache(Path(scratch)), Path(scratch, "staged")
        command = ratio("command", by_command, pins, into)
        library = ratio("in process", in_process, pins, into)
    print(f"staging {COUNT} skills against one, in process: {library:.2f} times (no target)")
    return report(f"staging {COUNT} skills against one", command, "times", at_most=2)


if __name__ == "__main__":
    sys.exit(not main())
