"""20 local skills into both targets, beside npm skills and apm: python -m tests.benchmarks.install

Each run is a whole process with a new project and an empty home, so no cache helps. Most of
skillkit's time is Python's start and its imports. The rest goes to the scan, and to three copies
of each skill (the cache and two targets), each of which is hashed as it is written.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

from tests.benchmarks.harness import fastest, offline, peer_npm, peer_python, report, run
from tests.support.command import SKILLKIT
from tests.support.skills import make_skill, tree

NPM_SKILLS = "skills@1.5.18"
APM = "apm-cli==0.35.*"
COUNT = 20
ROUNDS = 5
TARGETS = (".agents/skills", ".claude/skills")


def write_skills(parent, count):
    files = {
        "scripts/report.sh": "#!/bin/sh\n" + "echo A line of the report.\n" * 50,
        "references/guide.md": "A sentence of the guide.\n" * 300,
        "assets/template.txt": "A line of the template.\n" * 100,
    }
    body = "Read references/guide.md, then run scripts/report.sh.\n" * 40
    return [make_skill(parent, f"report-{n}", files=files, body=body) for n in range(count)]


def install(skills, project, *command):
    """Time `command` in a new `project`, and check that every file reached both targets."""
    with tempfile.TemporaryDirectory() as home:
        subprocess.run(["rm", "-rf", project], check=True)
        subprocess.run(["git", "init", "--quiet", project], check=True)
        private = "DISABLE_TELEMETRY=1", "DO_NOT_TRACK=1"
        with chdir(project):
            done = run(
                "env", "-i", f"PATH={os.environ['PATH']}", f"HOME={home}", *private, *command
            )
    for target in TARGETS:
        for skill in skills:
            missing = tree(skill).keys() - tree(project / target / skill.name).keys()
            assert not missing, f"{target}/{skill.name} lacks {missing}\n{done.output}"
    return done


def measure(folder, npm_skills, apm):
    source = Path(folder, "source")
    skills = write_skills(source / "skills", COUNT)
    commands = {
        "skillkit": [SKILLKIT, "add", *skills, "--target", "agents", "--target", "claude"],
        "skills": [npm_skills, "add", source, "--agent", "codex", "claude-code", "--copy", "--yes"],
        "apm": [apm, "install", *skills, "--target", "agent-skills,claude"],
    }
    jobs = [partial(install, skills, Path(folder, name), *it) for name, it in commands.items()]
    ours, npm, theirs = (done.seconds for done in fastest(ROUNDS, *jobs))
    lines, their_lines = (
        len(Path(folder, lock).read_text().splitlines())
        for lock in ("skillkit/skills.lock", "apm/apm.lock.yaml")
    )
    print(
        f"skillkit: {ours * 1000:.0f} ms; skills: {npm * 1000:.0f} ms; apm: {theirs * 1000:.0f} ms"
    )
    print(f"lock: {lines} lines; apm's: {their_lines}")
    return [
        report("speed beside npm skills", npm / ours, "times", at_least=2),
        report("speed beside apm", theirs / ours, "times", at_least=10),
        report("lock", lines / COUNT, "lines a skill", at_most=10),
    ]


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.exit(not all(measure(*sys.argv[1:])))
    with tempfile.TemporaryDirectory() as folder:
        npm_skills = peer_npm(Path(folder, "npm"), NPM_SKILLS) / "bin" / "cli.mjs"
        apm = peer_python(Path(folder, "venv"), APM).with_name("apm")
        again = [sys.executable, "-m", __spec__.name, folder, npm_skills, apm]
        sys.exit(subprocess.run(offline(*again), stdin=subprocess.DEVNULL, check=False).returncode)
