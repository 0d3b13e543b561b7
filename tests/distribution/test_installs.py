"""Builds the full and the light install, and installs them from the user's package index."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from skillkit import __version__
from skillkit.cli.main import COMMANDS
from skillkit.environment.indexes.python import uv_settings
from tests.support import needs
from tests.support.command import CHECKOUT
from tests.support.endpoint import outputs, say, shell
from tests.support.signing import make_key
from tests.support.skills import make_skill
from tests.support.upstream import upstreams  # noqa: F401

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

MOST_LIGHT_PACKAGES = 30
NAME = "skillkit-toolchain"
WAY_OUT = "this needs the full install of skillkit"
# Taken before the fixtures hide the user's home folder, which has the installers' settings.
USER_ENVIRONMENT = dict(os.environ)


def run(*command, cwd=None, env=None, code=0):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def uv(*arguments):
    return run(find_uv_bin(), *arguments, env=USER_ENVIRONMENT | uv_settings())


def commit_all(folder):
    author = ("-c", "user.name=Ann", "-c", "user.email=ann@example.com", "-c", "commit.gpgsign=no")
    for command in (["init"], ["add", "--all"], [*author, "commit", "--message", "Start"]):
        run(needs.program("git"), *command, cwd=folder)


class Environment:
    """A new virtual environment. It has no pip, so it holds only what is installed into it."""

    def __init__(self, folder, installer):
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        self.python, self.skillkit = folder / "bin/python", folder / "bin/skillkit"
        self.installer = installer

    def install(self, source):
        wanted = ("--constraint", CHECKOUT / "constraints.txt", source)
        if self.installer == "uv":
            uv("pip", "install", "--python", self.python, *wanted)
        else:
            pip = (sys.executable, "-m", "pip", "--python", self.python)
            run(*pip, "install", "--no-compile", *wanted, env=USER_ENVIRONMENT)

    def packages(self):
        listed = json.loads(uv("pip", "list", "--format=json", "--python", self.python).stdout)
        return [(package["name"], package["version"]) for package in listed]

    def versions(self):
        return [version for name, version in self.packages() if name == NAME]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The full and the light install of the files in the checkout, in each form."""
    tree = tmp_path_factory.mktemp("tree")
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in run(needs.program("git"), *listing, cwd=CHECKOUT).stdout.split("\0"):
        if (CHECKOUT / name).is_file():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, tree / name)
    commit_all(tree)

    def wheel_from_sdist(project):
        folder = tmp_path_factory.mktemp("dist")
        uv("build", "--python", sys.executable, "--out-dir", folder, project)
        return next(folder.glob("*.whl"))

    url = f"git+{tree.as_uri()}"
    return {
        "wheel": (wheel_from_sdist(tree), wheel_from_sdist(tree / "skillkit/light")),
        "git": (url, f"{url}#subdirectory=skillkit/light"),
    }


@pytest.fixture(scope="module")
def light(sources, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("light"), "uv")
    environment.install(sources["wheel"][1])
    return environment


@pytest.mark.parametrize("form", ["wheel", "git"])
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_light_install_is_small_and_each_replaces_the_other(sources, tmp_path, installer, form):
    full, light = sources[form]
    environment = Environment(tmp_path / "venv", installer)

    environment.install(light)
    assert len(environment.packages()) <= MOST_LIGHT_PACKAGES
    assert WAY_OUT in run(environment.skillkit, "serve", "--help", code=1).stderr

    environment.install(full)
    assert environment.versions() == [__version__]
    run(environment.skillkit, "serve", "--help")

    environment.install(light)
    assert environment.versions() == [f"{__version__}+light"]
    run(environment.skillkit, "validate", make_skill(tmp_path))


def test_the_full_install_alone_has_every_command_and_the_examples(sources, tmp_path):
    environment = Environment(tmp_path / "venv", "uv")
    environment.install(sources["wheel"][0])
    program = (
        "from skillkit.cli.main import COMMANDS, main\n"
        "for name in COMMANDS: assert main([name, '--help'], standalone_mode=False) == 0"
    )
    run(environment.python, "-c", program, cwd=tmp_path)
    (examples,) = tmp_path.glob("venv/lib/*/site-packages/skillkit_examples")
    run(environment.skillkit, "scan", examples)


def test_the_light_install_loads_and_runs_skills(
    light,
    tmp_path,
    skillkit,
    registry,
    endpoint,
    upstreams,  # noqa: F811
):
    needs.program("bwrap")
    needs.program("curl")
    files = {"word.txt": "marzipan", ".skillignore": "*.log", "a.py": "import yaml"}
    make_skill(tmp_path, "local", body="```sh\njq -r .a\n```\n", files=files)
    commit_all(make_skill(tmp_path, "cloned"))
    key = make_key(tmp_path)
    skillkit("publish", make_skill(tmp_path, "signed", version="1.2.0"), "--key", key.path)
    server = upstreams.start()
    endpoint.script([shell("cat /skills/local/word.txt")], [say("It is read.")])

    program = Path(__file__).with_name("light_program.py")
    repository = f"git+{(tmp_path / 'cloned').as_uri()}"
    done = run(
        light.python, program, repository, key.line, server.domain, endpoint.url, cwd=tmp_path
    )

    staged = {path.parent.name for path in tmp_path.glob("staged/*/SKILL.md")}
    assert staged == {"local", "cloned", "signed"}
    assert "marzipan" in done.stdout
    assert server.requests[-1].headers["Authorization"] == "Bearer the-real-value"
    assert "marzipan" in outputs(endpoint.requests[-1]["input"])[0]
    assert done.stdout.endswith("It is read.\n")


def test_what_the_light_install_lacks_is_an_error_with_the_way_out(light, tmp_path):
    program = (
        "from skillkit.cli.main import COMMANDS, main\n"
        "for name in COMMANDS:\n"
        "    if main([name, '--help'], standalone_mode=False): print('Refused', name)"
    )
    done = run(light.python, "-c", program, cwd=tmp_path)
    refused = {name for name in COMMANDS if f"Refused {name}\n" in done.stdout}
    assert {"serve", "eval"} <= refused
    assert refused.isdisjoint({"validate", "scan", "pack", "stage", "exec"})
    assert done.stderr.count(WAY_OUT) == len(refused)

    completing = {"_SKILLKIT_COMPLETE": "bash_complete", "COMP_WORDS": "skillkit serve -"}
    assert not run(light.skillkit, env=os.environ | completing | {"COMP_CWORD": "2"}).stderr
    done = run(light.python, "-c", "import skillkit.evals", cwd=tmp_path, code=1)
    assert f"ConfigError: {WAY_OUT}" in done.stderr
