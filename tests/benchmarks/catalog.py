"""What 10,000 installed skills cost beside fewer: prompt, loading and search.

The skills are kept in memory (/dev/shm) where there is room: on a disk, deleting their 100,000
files and folders can take minutes. The targets compare loads that the page cache serves either
way, but the first load, which is only printed, is slower on a disk.
"""

import json
import os
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from skillkit.loader import catalog_budget, discover
from skillkit.tools.skill_search import SkillSearchTool
from tests.benchmarks.harness import report
from tests.support.skills import make_skill

WINDOW = 400_000
MEMORY, ROOM_NEEDED = Path("/dev/shm"), 2**29
VERBS = ("Converts", "Checks", "Summarises", "Merges", "Translates", "Charts", "Cleans", "Signs")
THINGS = ("invoices", "contracts", "logs", "slides", "surveys", "maps", "tickets", "ledgers")


def install(workspace, count):
    choose = random.Random(count).choice
    for number in range(count):
        description = f"{choose(VERBS)} {choose(THINGS)} for team {number}. Use when they ask."
        files = {"scripts/run.py": f"print({number})\n"}
        make_skill(
            workspace / ".agents/skills", f"task-{number}", description=description, files=files
        )
    return workspace


def timed(job):
    start = time.perf_counter()
    result = job()
    return result, time.perf_counter() - start


def ready(workspace):
    skills = discover(workspace)
    skills.mounts()
    return skills


def prompt_bytes(skills):
    budget = catalog_budget(WINDOW)
    tool = "" if skills.fits(budget) else json.dumps(SkillSearchTool(skills, "/skills").definition)
    return len((skills.catalog(budget=budget) + tool).encode())


def measure(folder, count):
    workspace = install(folder / str(count), count)
    _, first = timed(lambda: ready(workspace))
    skills, again = timed(lambda: ready(workspace))
    found, search = timed(lambda: skills.search(f"something for team {count - 1}"))
    assert len(skills) == count
    assert found[0].name == f"task-{count - 1}"
    size = prompt_bytes(skills)
    print(
        f"{count:,} skills: {size:,} bytes of prompt, first load {first:.2f} s, "
        f"unchanged {again:.2f} s, search {search:.3f} s"
    )
    return size, again / count


def main():
    fits = MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > ROOM_NEEDED
    with tempfile.TemporaryDirectory(dir=MEMORY if fits else None) as scratch:
        print(f"skills and cache are {'in memory' if fits else 'on disk'}")
        os.environ.update(HOME=f"{scratch}/home", SKILLKIT_HOME=f"{scratch}/skillkit")
        (few, _), (_, usual), (many, each) = (
            measure(Path(scratch), count) for count in (50, 1_000, 10_000)
        )
    met = [
        report("prompt, 10,000 skills against 50", many / few, "times", at_most=1),
        report("load time a skill, 10,000 against 1,000", each / usual, "times", at_most=1.5),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
