"""Validation beside skills-ref, at scale, and on bombs: python -m tests.benchmarks.validate

Each figure is the wall time of a whole process, start-up included. skills-ref reads only the
frontmatter, on one core. skillkit also walks each folder and checks every link, on all cores, so
the ratio grows with their number.
"""

import random
import sys
import tempfile
import zipfile
from pathlib import Path

from tests.benchmarks.harness import fastest, peer_python, report, run
from tests.support.command import SKILLKIT
from tests.support.skills import make_skill

PEER = """
import pathlib, sys, skills_ref
print(sum(not skills_ref.validate(path) for path in pathlib.Path(sys.argv[1]).glob("*/*")))
"""
WORDS = "read the table then check each column and report what changed since last week".split()  # noqa: SIM905


def generate(folder, numbers):
    """Bodies of about 7 KB with links. Half have a reference; one in 20 has a broken link."""
    chance = random.Random(0)
    sentences = [" ".join(chance.choices(WORDS, k=14)).capitalize() + "." for _ in range(200)]

    def prose(length):
        return " ".join(chance.choices(sentences, k=length))

    def section():
        steps = f"- **First:** {prose(1)}\n- See [the manual](https://example.com/manual).\n"
        return f"## Step\n\n{prose(6)}\n\n{steps}\n```python\nprint(rows[0])\n```\n\n"

    for number in numbers:
        body, files = "".join(section() for _ in range(11)), {}
        if number % 2:
            body += "Read [the guide](references/guide.md#step).\n"
            files["references/guide.md"] = "".join(section() for _ in range(6))
        if number % 5 == 0:
            files["scripts/run.py"] = "#!/usr/bin/env python3\nprint('done')\n"
        if number % 20 == 0:
            body += "Read [the notes](references/notes.md).\n"
        version = None if number % 10 else "1.0.0"
        name = f"skill-{number}"
        make_skill(folder, name, description=prose(3), version=version, body=body, files=files)


def validate(folder, count):
    done = run(SKILLKIT, "validate", folder)
    warnings = count // 20 + 1  # The descriptions have the same words, and so are one overlap.
    assert f"Checked {count:,} skills: 0 errors, {warnings:,} warnings" in done.output
    return done


def speed(scratch):
    python = peer_python(scratch / "peer", "skills-ref==0.1.1")
    large = scratch / "skills"
    small = large / "small"
    generate(small / "first", range(2_000))
    generate(large / "rest", range(2_000, 20_000))
    ours, peer, tenfold = fastest(
        3,
        lambda: validate(small, 2_000),
        lambda: run(python, "-c", PEER, small),
        lambda: validate(large, 20_000),
    )
    assert peer.output == "2000\n"
    print(f"2,000 skills: {ours.seconds:.2f} s; skills-ref: {peer.seconds:.2f} s")
    print(f"20,000 skills: {tenfold.seconds:.2f} s, {tenfold.megabytes:.0f} MB")
    yield report("speed beside skills-ref", peer.seconds / ours.seconds, "times", at_least=2)
    # A goal beyond the target, so it is shown but fails nothing.
    report("speed beside skills-ref, the goal", peer.seconds / ours.seconds, "times", at_least=5)
    yield report("ten times the skills", tenfold.seconds / ours.seconds, "times", at_most=12)


def hostile_inputs(scratch):
    bomb = scratch / "bomb.zip"
    with (
        zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("SKILL.md", "w") as entry,
    ):
        for _ in range(1024):
            entry.write(bytes(2**20))
    levels = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
    keys = "".join(f"key{number}: a\n" for number in range(5_500))
    headers = {
        "aliases": f"a0: &a0 x\n{levels}",
        "keys": keys,
        "repeats": "a: b\n" * 13_000,
        "dense": "{" + "a," * 32_000 + "}\n",
    }
    for name, header in headers.items():
        make_skill(scratch, name, files={"SKILL.md": f"---\n{header}---\n"})
    for name, path, rule in [
        ("zip bomb", bomb, "past-limit"),
        ("alias bomb", scratch / "aliases", "frontmatter-limit"),
        ("5,500 keys", scratch / "keys", "missing-name"),
        ("one key on 13,000 lines", scratch / "repeats", "duplicate-key"),
        ("32,000 keys on one line", scratch / "dense", "duplicate-key"),
    ]:
        done = run(SKILLKIT, "validate", path, code=1)
        assert f"error[{rule}]" in done.output
        yield report(name, done.seconds, "s", at_most=1)
        yield report(name, done.megabytes, "MB", at_most=200)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        met = [*hostile_inputs(Path(folder)), *speed(Path(folder))]
    sys.exit(not all(met))
