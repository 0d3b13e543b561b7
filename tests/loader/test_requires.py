import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from skillkit import load
from skillkit.cli.main import main
from skillkit.errors import BadReferenceError, IntegrityError, NotFoundError
from skillkit.loader import load_pinned, load_workspace
from skillkit.sources import Fetcher, parse_ref, resolve
from tests.client.helpers import publish, running_impostor
from tests.support.skills import DESCRIPTION, make_skill


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, label, requires=""):
    metadata = f'metadata:\n  version: "{label}"\n  skillkit-requires: "{requires}"\n'
    text = f"---\nname: {name}\ndescription: {DESCRIPTION}\n{metadata}---\nHello.\n"
    return make_skill(Path("source").absolute(), name, files={"SKILL.md": text})


def released(name, label, requires=""):
    return publish(written(name, label, requires))


def labels(skills):
    return {skill.name: skill.label for skill in skills}


def test_an_older_version_is_taken_when_the_newest_conflicts_and_cycles_end(registry):
    released("base", "1.0.0", "app")
    released("base", "2.0.0")
    released("lib", "1.0.0", "base@^1")
    released("lib", "1.1.0", "base@^2")
    released("app", "1.0.0", "lib@^1 base@^1")
    assert labels(load("app")) == {"app": "1.0.0", "base": "1.0.0", "lib": "1.0.0"}


def test_a_conflict_says_who_asked_for_what(registry):
    released("base", "1.0.0")
    released("base", "2.0.0")
    released("lib", "1.0.0", "base@^1")
    released("app", "1.0.0", "lib")
    with pytest.raises(BadReferenceError) as caught:
        load("app", "base@^2")
    assert "you ask for base@^2" in caught.value.message
    assert (
        "lib@1.0.0 (by way of default/app@1.0.0) requires default/base@^1" in caught.value.message
    )
    with pytest.raises(BadReferenceError, match="mine requires default/absent: "):
        load(written("mine", "1.0.0", "absent"))


def test_a_folder_stands_in_for_a_required_skill_in_range():
    app = written("app", "1.0.0", "team/lib@^1")
    assert labels(load(app, written("lib", "1.5.0"))) == {"app": "1.0.0", "lib": "1.5.0"}
    with pytest.raises(BadReferenceError, match=r"which is 2\.0\.0"):
        load(app, written("lib", "2.0.0"))


def test_preferred_pins_are_kept_offline_and_other_digests_fail(registry, tmp_path):
    released("lib", "1.0.0")
    released("app", "1.0.0", "lib@^1")

    def resolve_app(prefer=(), **options):
        wanted = [parse_ref("app")]
        return resolve(wanted, Fetcher(**options), lambda _: registry.url, prefer=prefer)

    pins = [each.pin for each in resolve_app()]
    released("lib", "1.1.0")

    assert resolve_app()[1].pin.label == "1.1.0"
    app, lib = resolve_app(pins, offline=True)
    assert ([app.pin, lib.pin], lib.wanted, lib.required_by) == (pins, None, ("app",))
    with pytest.raises(IntegrityError, match="is locked to"):
        Fetcher().restore([replace(lib.pin, digest=app.pin.digest)])


def test_a_run_uses_the_lock_and_ignores_the_installed_copies(registry, tmp_path):
    released("lib", "1.0.0")
    added = CliRunner().invoke(main, ["add", "default/lib@^1"])
    assert added.exit_code == 0, added.output
    released("lib", "1.1.0")

    skills = load_workspace(tmp_path, [str(written("app", "1.0.0", "default/lib@^1"))])
    assert (labels(skills), skills.warnings) == ({"app": "1.0.0", "lib": "1.0.0"}, ())
    assert not load_workspace(tmp_path, installed=False)


def test_signers_refuse_named_resumed_and_discovered_skills(registry, tmp_path):
    released("lib", "1.0.0")
    pins = load("lib").pins()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"], check=True)
    Path("skills.toml").write_text('signers = "key.pub"\n')
    folder = make_skill(tmp_path / ".agents/skills")

    for options in ({"refs": ["lib"]}, {"refs": [str(folder)]}, {"pins": pins}):
        with pytest.raises(IntegrityError, match=r"not signed|no signature"):
            load_workspace(tmp_path, **options)
    skills = load_workspace(tmp_path)
    assert not skills
    assert "only signed skills" in skills.warnings[0]


def test_a_name_resolves_only_in_the_projects_registry(registry):
    publish(written("lib", "1.0.0"), namespace="team")
    with running_impostor() as other:
        other.replies["/v1/resolve"] = (200, b'{"data": [{"ref": "team/lib"}]}')
        Path("skills.toml").write_text(f'[registries]\nteam = "{other.url}"\n')
        with pytest.raises(NotFoundError):
            load("team/lib")


def test_a_git_skill_comes_back_at_its_commit(tmp_path, monkeypatch):
    def commit(label):
        written("lib", label)
        git = ["git", "-C", "source", "-c", "user.name=T", "-c", "user.email=t@example.com"]
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", label]):
            subprocess.run([*git, *command], check=True)

    commit("1.0.0")
    pins = load(f"git+file://{tmp_path}/source#lib").pins()
    commit("2.0.0")
    monkeypatch.setenv("SKILLKIT_HOME", str(tmp_path / "empty"))
    assert labels(load_pinned(pins)) == {"lib": "1.0.0"}
