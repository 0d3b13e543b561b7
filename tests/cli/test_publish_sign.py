"""From `publish --sign` to a load that trusts the signer and not the registry."""

import json
import subprocess

import pytest
from click.testing import CliRunner
from sqlalchemy import delete, update

from skillkit import load as load_skills
from skillkit.cli.author.publish.command import publish
from skillkit.cli.registry.browse import show
from skillkit.client.registry import connect
from skillkit.errors import ConfigError, IntegrityError
from skillkit_registry.store.schema import signatures
from tests.support import needs
from tests.support.signing import make_key
from tests.support.skills import make_skill


@pytest.fixture(autouse=True)
def _isolated(registry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def ann(tmp_path):
    return make_key(tmp_path)


def run(command, *args):
    result = CliRunner().invoke(command, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def load(ref, key, **options):
    return load_skills(ref, signers=key.line, **options)


def test_many_skills_are_signed_with_gits_key_and_load_offline(tmp_path, ann):
    (tmp_path / "gitconfig").write_text(f"[gpg]\nformat = ssh\n[user]\nsigningkey = {ann.path}\n")
    for name in ("greeter", "waver"):
        make_skill(tmp_path / "skills", name)
    published = json.loads(run(publish, "skills", "--sign", "--json"))["published"]
    assert [each["signed_by"] for each in published] == [ann.fingerprint] * 2
    assert f"Signed   {ann.fingerprint} (added by " in run(show, "waver")
    assert len(load("waver", ann)) == len(load("waver", ann, offline=True)) == 1
    with pytest.raises(IntegrityError, match="not an allowed signer"):
        load("waver", make_key(tmp_path, "bob"), offline=True)


def test_a_published_version_can_be_signed_later_and_by_several(tmp_path, ann):
    folder, bob = make_skill(tmp_path), make_key(tmp_path, "bob")
    run(publish, folder)
    for key in (ann, bob):
        with pytest.raises(IntegrityError, match=r"is not signed|not an allowed signer"):
            load("greeter@1", key)
        said = run(publish, folder, "--key", key.path)
        assert said.startswith("Unchanged default/greeter@1 (default, signed)")
        assert len(load("greeter@1", key)) == 1
    with pytest.raises(IntegrityError, match="not from a registry"):
        load(str(folder), ann)


def test_a_key_that_only_an_agent_holds(tmp_path, tmp_path_factory, ann, monkeypatch):
    socket = tmp_path_factory.mktemp("a") / "s"
    monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
    command = [needs.program("ssh-agent"), "-D", "-a", socket]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            subprocess.run(["ssh-add", "-q", ann.path], check=True)
            ann.path.unlink()
            run(publish, make_skill(tmp_path), "--key", f"key::{ann.public}")
        finally:
            agent.terminate()
    assert len(load("greeter", ann)) == 1


def test_a_key_that_cannot_sign_publishes_nothing(tmp_path):
    locked = make_key(tmp_path, "locked", "-a", 1, passphrase="open sesame")
    weak = make_key(tmp_path, "weak", "-b", 1024, kind="rsa")
    folder = make_skill(tmp_path)
    for options, cause in [
        (["--sign"], "no key to sign with"),
        (["--key", ""], "is empty"),
        (["--key", "absent"], "absent is not a file"),
        (["--key", locked.path], "passphrase"),
        (["--key", weak.path], "2048 bits"),
    ]:
        with pytest.raises(ConfigError) as raised:
            run(publish, folder, *options)
        assert cause in raised.value.message
    with connect() as client:
        assert not list(client.skills())


def test_an_altered_registry_cannot_pass_off_other_content(tmp_path, registry, ann):
    run(publish, make_skill(tmp_path / "good"), "--key", ann.path)
    run(publish, make_skill(tmp_path / "bad", body="Do something else.\n"))
    with connect() as client:
        good, bad = client.resolve(["greeter@1", "greeter@2"])

    def alter(change):
        with registry.store.database.write() as connection:
            connection.execute(change)

    alter(update(signatures).values(version_id=bad.id))
    assert "INVALID" in run(show, "greeter@2")
    with pytest.raises(IntegrityError, match="does not match its name and content"):
        load("greeter@2", ann)

    mallory = make_key(tmp_path, "mallory")
    alter(update(signatures).values(signature=mallory.sign("default/greeter", bad.digest)))
    assert ann.fingerprint not in run(show, "greeter@2")
    with pytest.raises(IntegrityError, match="not an allowed signer"):
        load("greeter@2", ann)

    alter(delete(signatures))
    with pytest.raises(IntegrityError, match="is not signed"):
        load(good.pin, ann)


def test_a_project_installs_only_what_its_signers_signed(tmp_path, skillkit, ann):
    run(publish, make_skill(tmp_path / "source"), "--key", ann.path)
    run(publish, make_skill(tmp_path / "source", "waver"))
    (tmp_path / "allowed_signers").write_text(ann.line)
    (tmp_path / "skills.toml").write_text('signers = "allowed_signers"\n')
    assert "is not signed" in skillkit("add", "greeter", "waver", code=1).stderr
    assert not list(tmp_path.glob(".*/skills/*"))
    skillkit("add", "greeter")
    assert (tmp_path / ".agents/skills/greeter/SKILL.md").is_file()
    (tmp_path / "allowed_signers").write_text(make_key(tmp_path, "bob").line)
    assert "not an allowed signer" in skillkit("install", "--frozen", "--offline", code=1).stderr
