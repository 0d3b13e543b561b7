"""Runs the project commands in this process, and writes what they work on."""

import json
import subprocess
from pathlib import Path

from click.testing import CliRunner

from skillkit.cli.main import main
from tests.support.skills import DESCRIPTION, make_skill

NOWHERE = "http://registry.invalid"


def run(*args, code=0):
    done = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


def versions():
    skills = json.loads(run("install", "--frozen", "--json").stdout)["skills"]
    return {each["name"]: each["label"] for each in skills}


def write(parent, name, version, **access):
    lines = "".join(f'  skillkit-{key}: "{value}"\n' for key, value in access.items())
    header = f'name: {name}\ndescription: {DESCRIPTION}\nmetadata:\n  version: "{version}"\n{lines}'
    files = {"SKILL.md": f"---\n{header}---\nStep {version}\n", "run.sh": "#!/bin/sh\n"}
    return make_skill(parent, name, files=files)


def git(folder, *args):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *settings, *args], cwd=folder, check=True, capture_output=True)


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))
