"""Release 0.1.0's own code works with this registry, and this release opens what it leaves."""

import io
import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from skillkit.bundle.files.paths import INSTALL_RECORD
from skillkit.client.mirrors import save_mirror
from skillkit.client.registry import RegistryClient
from skillkit.wire import MirrorSettings
from tests.client.helpers import upload
from tests.compatibility.sources import commit, write_skill
from tests.support import needs
from tests.support.command import CHECKOUT
from tests.support.endpoint import outputs, say, shell
from tests.support.registry import empty
from tests.support.signing import make_key
from tests.support.skills import tree

pytestmark = pytest.mark.slow

COMMIT = "703da2b07a8032d87661ad0133af0ab3825a7dc9"
# Every program starts with this, so that the installed release can never stand in for the old one.
PROLOGUE = """
import os, skillkit
assert skillkit.__version__ == "0.1.0", skillkit.__version__
assert skillkit.__path__ == [os.path.join(os.environ["PYTHONPATH"], "skillkit")], skillkit.__path__
"""


@dataclass
class OldRelease:
    """Runs the old release's code with this interpreter and its packages."""

    source: Path
    cwd: Path

    def __call__(self, *args, code=0):
        """Run the command with `--json`, and return what it printed."""
        program = "from skillkit.cli.main import main; main(prog_name='skillkit')"
        return self.python(program, *args, "--json", code=code)

    def python(self, program, *args, code=0):
        """Run the program, and return the first JSON value that it printed."""
        done = subprocess.run(
            [sys.executable, "-c", PROLOGUE + program, *map(str, args)],
            cwd=self.cwd,
            env=os.environ | {"PYTHONPATH": str(self.source)},
            input="",
            capture_output=True,
            text=True,
            check=False,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stderr
        return json.JSONDecoder().raw_decode(done.stdout)[0] if done.stdout else done.stderr


@pytest.fixture(scope="module")
def old_source(tmp_path_factory):
    command = [needs.program("git"), "archive", "--format=zip", COMMIT, "skillkit"]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, check=False)
    if done.returncode:
        needs.unavailable(f"this checkout's git history lacks commit {COMMIT[:7]}")
    folder = tmp_path_factory.mktemp("release")
    zipfile.ZipFile(io.BytesIO(done.stdout)).extractall(folder)
    return folder


@pytest.fixture
def old(old_source, registry, tmp_path, monkeypatch):
    """The old release, which has saved its login to this release's registry."""
    for name in registry.env:
        monkeypatch.delenv(name)
    release = OldRelease(old_source, tmp_path)
    assert release("login", registry.url, "--token", registry.token)["user"] == "admin"
    return release


@dataclass
class Sources:
    """A skill in the registry, one in a git repository and one in a folder."""

    old: OldRelease
    elsewhere: Path

    @property
    def references(self):
        return ["greeter@^1", f"{(self.elsewhere / 'git').as_uri()}@main#chart", "./notes"]

    def release(self, version):
        """Give the registry and the repository this version of their skills."""
        self.old("publish", write_skill(self.elsewhere, "greeter", version))
        commit(write_skill(self.elsewhere / "git", "chart", version).parent)


@pytest.fixture
def sources(old, tmp_path, tmp_path_factory):
    sources = Sources(old, tmp_path_factory.mktemp("sources"))
    sources.release("1.0.0")
    write_skill(tmp_path, "notes", "1.0.0")
    return sources


def labels(printed):
    return {skill["name"]: skill["label"] for skill in printed["skills"]}


def test_the_installed_release_cannot_stand_in_for_the_old_one(tmp_path):
    with pytest.raises(AssertionError, match="Traceback"):
        OldRelease(tmp_path, tmp_path)("threads")


def test_the_old_client_publishes_finds_and_loads(old, tmp_path):
    key = make_key(tmp_path)
    old("publish", write_skill(tmp_path, "helper", "1.0.0"), "--key", key.path)
    greeter = write_skill(
        tmp_path, "greeter", "1.0.0", {"run.sh": "#!/bin/sh\n"}, requires="helper"
    )
    (published,) = old("publish", greeter)["published"]
    load = "import json, sys; print(json.dumps({s.name: s.digest for s in skillkit.load(%s)}))"
    signed_load = load % f"'greeter', signers=[{key.line!r}]"
    with pytest.raises(AssertionError, match="IntegrityError"):
        old.python(signed_load)
    old("publish", greeter, "--key", key.path)

    assert {skill["name"] for skill in old("list")["skills"]} == {"greeter", "helper"}
    assert old("search", "greeter")["skills"][0]["name"] == "greeter"
    (signature,) = old("show", "greeter")["signatures"]
    assert (signature["fingerprint"], signature["valid"]) == (key.fingerprint, True)
    assert old("diff", greeter)["identical"]
    assert labels(old("stage", "greeter", "--into", "out")).keys() == {"greeter", "helper"}
    assert tree(tmp_path / "out/greeter") == tree(greeter)
    assert old.python(signed_load)["greeter"] == published["digest"]


def test_the_old_client_installs_and_updates(old, sources, skillkit_home, tmp_path):
    assert labels(old("add", "greeter@^1")) == {"greeter": "1.0.0"}
    sources.release("1.1.0")
    for folder in (skillkit_home / "cache", tmp_path / ".agents"):
        shutil.rmtree(folder)
    assert labels(old("install", "--frozen")) == {"greeter": "1.0.0"}
    assert [row["allowed"]["label"] for row in old("outdated")["skills"]] == ["1.1.0"]
    assert labels(old("update")) == {"greeter": "1.1.0"}
    assert old("verify")["ok"]
    assert tree(tmp_path / ".agents/skills/greeter") == tree(sources.elsewhere / "greeter")


def test_the_old_client_manages_versions_and_accounts(old, sources, monkeypatch):
    def stage(reference, code=0):
        return old("stage", reference, "--into", "out", code=code)

    sources.release("1.1.0")
    assert old("promote", "greeter@1")["skill"]["default_version"] == "1"
    old("yank", "greeter@2", "--reason", "Too curt.")
    assert labels(stage("greeter@^1")) == {"greeter": "1.0.0"}
    old("quarantine", "greeter@2", "--reason", "Under study.")
    assert "Under study." in stage("greeter@2", code=1)
    for command in ("quarantine", "yank"):
        old(command, "greeter@2", "--undo")
    assert labels(stage("greeter@^1")) == {"greeter": "1.1.0"}

    old("namespace", "set", "default", "--require-review")
    sources.release("1.2.0")
    token = old("user", "add", "ann")["token"]["secret"]
    old("namespace", "grant", "default", "ann", "publisher")
    with monkeypatch.context() as as_ann:
        as_ann.setenv("SKILLKIT_TOKEN", token)
        assert [each["label"] for each in old("review", "list")["versions"]] == ["1.2.0"]
        assert old("review", "approve", "greeter@3")["version"]["review"] == "approved"
    assert "ann" in {entry["actor"] for entry in old("audit")["entries"]}


def test_the_old_client_keeps_an_eval_gate_and_is_held_to_it(old, sources, skillkit):
    skillkit("namespace", "set", "default", "--eval-min-trials", "20")
    old("namespace", "set", "default", "--public", "--no-require-eval")
    assert skillkit.json("namespace", "show", "default", "--json")["namespace"]["public"]
    with pytest.raises(AssertionError, match="at least 20 trials"):
        sources.release("1.1.0")


def test_the_old_client_works_where_there_are_uploaders(old, skillkit, tmp_path, monkeypatch):
    grants = ["--grant", "everyone=uploader", "--grant", "group:/data=reader"]
    skillkit("namespace", "create", "data", *grants)
    old("user", "add", "job", "--no-token")
    made = skillkit.json("token", "create", "ci", "--user", "job", "--role", "uploader", "--json")
    assert [each["name"] for each in old("token", "list", "--user", "job")["tokens"]] == ["ci"]
    assert len(old("namespace", "show", "data")["members"]) == 2

    monkeypatch.setenv("SKILLKIT_TOKEN", token := made["token"]["secret"])
    assert old("login", "--token", token)["roles"] == {"data": "publisher"}
    old("publish", write_skill(tmp_path, "greeter", "1.0.0"), "--namespace", "data")
    assert "publisher" in old("yank", "data/greeter@1", "--reason", "No.", code=1)


def test_an_old_project_needs_no_change(old, sources, skillkit, skillkit_home, tmp_path):
    locked = old("add", *sources.references)["skills"]
    before = tree(tmp_path)
    sources.release("1.1.0")
    for _cache in ("as it was left", "empty"):
        installed = skillkit.json("install", "--frozen", "--json")
        assert [each["digest"] for each in installed["skills"]] == [it["digest"] for it in locked]
        skillkit("verify")
        skillkit("install")
        assert tree(tmp_path) == before
        shutil.rmtree(skillkit_home / "cache", ignore_errors=True)

    # The lock must also say enough to fetch each skill again.
    for target in (".agents", ".claude"):
        shutil.rmtree(tmp_path / target)
    skillkit("install", "--frozen")
    rewritten = {path for path, _ in tree(tmp_path).items() ^ before.items()}
    assert rewritten == {f"{target}/skills/{INSTALL_RECORD}" for target in (".agents", ".claude")}
    assert old("verify")["ok"]  # It passes over the list of files that the records have gained.


def test_the_old_client_follows_a_mirror_and_lists_what_it_can_name(old, registry, tmp_path):
    with RegistryClient(registry.url, token=registry.token) as client:
        mirror = save_mirror(client, MirrorSettings(namespace="default", repository="/upstream"))
        first, edit = (upload(client, body=body, version="1.2.0", mirror=mirror) for body in "AB")
        upload(client, "周报")

    for ref, wanted in [("greeter@1.2.0", first), ("greeter@^1.2", edit), ("greeter", edit)]:
        (staged,) = old("stage", ref, "--into", "staged")["skills"]
        assert staged["digest"] == wanted.version.digest, ref
    for command in (["list"], ["search", "greets"]):
        assert [skill["name"] for skill in old(*command)["skills"]] == ["greeter"]


def test_an_old_cache_serves_offline(old, sources, skillkit, registry, tmp_path):
    staged = old("stage", *sources.references, "--into", "old")["skills"]
    old("add", *sources.references)
    before = tree(tmp_path / ".agents")
    empty(registry)
    for folder in (sources.elsewhere, tmp_path / ".agents"):
        shutil.rmtree(folder)

    now = skillkit.json("stage", *sources.references, "--into", "new", "--offline", "--json")
    assert [each["digest"] for each in now["skills"]] == [each["digest"] for each in staged]
    skillkit("install", "--frozen", "--offline")
    rewritten = {path for path, _ in tree(tmp_path / ".agents").items() ^ before.items()}
    assert rewritten == {f"skills/{INSTALL_RECORD}"}  # It has gained a list of files.


@pytest.mark.parametrize("cached", [True, False], ids=["offline", "without its cache"])
def test_an_old_thread_resumes_with_its_pinned_skills(
    old, sources, skillkit, skillkit_home, endpoint, cached
):
    needs.program("bwrap")
    flags = [f"--skill={reference}" for reference in sources.references]
    endpoint.script([say("The total is 42.")])
    thread = old("run", "Add up.", *flags, "--sandbox", "bubblewrap")["thread_id"]
    sources.release("1.1.0")
    shutil.rmtree(sources.elsewhere if cached else skillkit_home / "cache")

    endpoint.script([shell("cat /skills/*/SKILL.md")], [say("Done.")])
    offline = ["--offline"] if cached else []
    skillkit("run", "--resume", thread, "--sandbox", "bubblewrap", *offline, "Go on.")
    sent = endpoint.requests[-1]["input"]
    assert "The total is 42." in json.dumps(sent)
    (read,) = outputs(sent)
    for name in ("greeter", "chart", "notes"):
        assert f"This is {name} 1.0.0." in read


def test_what_the_old_release_named_in_ascii_keeps_that_name(
    old, skillkit, skillkit_home, endpoint, tmp_path
):
    needs.program("bwrap")
    folders = [f"./{write_skill(tmp_path, name, '1.0.0').name}" for name in ("café", "周报")]
    assert labels(old("add", *folders)).keys() == {"cafe", "skill"}
    endpoint.script([say("Hello.")])
    thread = old("run", "Greet.", "--sandbox", "bubblewrap")["thread_id"]
    lock = (tmp_path / "skills.lock").read_bytes()

    skillkit("install", "--frozen", "--offline")
    for folder in (skillkit_home / "cache", tmp_path / ".agents", tmp_path / ".claude"):
        shutil.rmtree(folder)
    skillkit("install", "--frozen")
    assert (tmp_path / "skills.lock").read_bytes() == lock
    assert tree(tmp_path / ".agents/skills/skill") == tree(tmp_path / "周报")

    endpoint.script([shell("cat /skills/cafe/SKILL.md /skills/skill/SKILL.md")], [say("Done.")])
    skillkit("run", "--resume", thread, "--sandbox", "bubblewrap", "Go on.")
    (read,) = outputs(endpoint.requests[-1]["input"])
    assert "This is café 1.0.0." in read
    assert "This is 周报 1.0.0." in read

    write_skill(tmp_path, "周报", "1.1.0")
    assert labels(skillkit.json("update", "--json")) == {"cafe": "1.0.0", "skill": "1.1.0"}
    assert labels(skillkit.json("add", "./café", "--json")).keys() == {"cafe", "skill"}
