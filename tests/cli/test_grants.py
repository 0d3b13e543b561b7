"""Consent for what skills ask, and `skillkit grants`."""

import io
import json
import os
import pty
import subprocess
import sys
from dataclasses import replace

import pytest

from skillkit.cli.container_options import take_container
from skillkit.errors import ConfigError
from skillkit.grants import grants_file, read_grants
from skillkit.loader import Skills, load
from tests.support.command import SKILLKIT
from tests.support.skills import DESCRIPTION, make_skill

VALUE = "a-made-up-value"


@pytest.fixture(autouse=True)
def _token_and_no_terminal(monkeypatch):
    monkeypatch.setenv("API_TOKEN", VALUE)
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\ny\n"))


def asking(parent, network="api.test", secrets="API_TOKEN@api.test", packages="rich>=13"):
    metadata = f'metadata:\n  skillkit-network: "{network}"\n  skillkit-secrets: "{secrets}"'
    files = {"requirements.txt": packages}
    return make_skill(parent, description=f"{DESCRIPTION}\n{metadata}", files=files)


def settle_access(skills, **flags):
    unset = {"mounts": (), "domains": (), "secrets": (), "grant": False, "offline": False}
    options, consent = take_container(unset | flags)
    return consent(skills, options)


def settle(ref, registry=None, **flags):
    granted = settle_access(load(ref, registry=registry), **flags)
    secrets = [f"{each.name}@{each.domain}={each.value}" for each in granted.network.secrets]
    return [*granted.network.allowed, *secrets, *(need.requirement for need in granted.packages)]


EVERYTHING = ["api.test", f"API_TOKEN@api.test={VALUE}", "rich>=13"]


def test_without_a_terminal_nothing_is_granted_and_the_flags_are_named(tmp_path, capsys):
    assert settle(asking(tmp_path)) == []
    shown = capsys.readouterr().err
    assert "secret    $API_TOKEN, sent to api.test" in shown
    assert "add: --grant" in shown
    assert not read_grants()


def test_each_flag_grants_its_own_kind_and_is_remembered(tmp_path, capsys):
    folder = asking(tmp_path)
    assert settle(folder, grant=True) == EVERYTHING[:2]
    assert settle(folder, install_deps=True) == EVERYTHING
    capsys.readouterr()
    assert settle(folder / "SKILL.md") == EVERYTHING
    assert capsys.readouterr().err == ""
    assert VALUE not in grants_file().read_text()


def test_a_version_that_wants_more_is_asked_about_the_difference(tmp_path, capsys):
    settle(asking(tmp_path), grant=True, install_deps=True)
    capsys.readouterr()
    greedy = asking(
        tmp_path, "api.test *.test", "API_TOKEN@api.test API_TOKEN@b.test", "rich==14\nlxml"
    )
    assert settle(greedy) == [*EVERYTHING[:2], "rich==14"]
    assert capsys.readouterr().err.partition("asks for more:\n")[2].splitlines()[:2] == [
        "  network   *.test",
        "  secret    $API_TOKEN, sent to b.test",
    ]
    settle(greedy, install_deps=True)
    assert "needs these packages:\n  declared        lxml\n" in capsys.readouterr().err


def test_a_version_that_wants_less_gets_less(tmp_path):
    settle(asking(tmp_path), grant=True, install_deps=True)
    assert settle(asking(tmp_path, secrets="", packages="")) == ["api.test"]


def test_a_namesake_inherits_nothing(tmp_path, registry, skillkit):
    folder = asking(tmp_path / "trusted")
    settle(folder, grant=True)
    assert settle(asking(tmp_path / "stranger")) == []
    (published,) = skillkit.json("publish", folder, "--json")["published"]
    assert settle("greeter") == []
    settle("greeter", grant=True)
    assert settle(published["id"]) == EVERYTHING[:2]
    elsewhere = settle_access(
        Skills([replace(load("greeter")[0], registry="https://other.invalid")])
    )
    assert not elsewhere.network


def test_two_versions_of_one_skill_each_get_their_packages(tmp_path):
    both = [load(asking(tmp_path / name, "", "", name))[0] for name in ("new", "old")]
    granted = settle_access(Skills(both), install_deps=True)
    assert [need.name for need in granted.packages] == ["new", "old"]


def test_named_access_holds_for_one_run(tmp_path, capsys):
    folder = asking(tmp_path, packages="")
    assert settle(folder, secrets=["API_TOKEN@API.test"]) == EVERYTHING[:2]
    assert capsys.readouterr().err == ""
    assert settle(folder) == []


def test_grant_does_not_open_a_port_that_the_user_has_not_seen(tmp_path, capsys):
    folder = asking(tmp_path, "localhost:5432", "API_TOKEN@localhost:80", "")
    assert settle(folder, grant=True) == []
    flags = "--allow-domain 'localhost:5432' --secret 'API_TOKEN@localhost:80'"
    assert flags in capsys.readouterr().err


def test_an_unset_secret_stops_a_run_only_if_the_user_named_it(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("API_TOKEN")
    assert settle(asking(tmp_path), grant=True) == ["api.test"]
    assert "API_TOKEN is granted but not set" in capsys.readouterr().err
    with pytest.raises(ConfigError, match="API_TOKEN, which is not set"):
        settle(asking(tmp_path), secrets=["API_TOKEN@api.test"])


def test_one_question_covers_what_was_found_in_every_skill(tmp_path, monkeypatch, capsys):
    script = {"scripts/go.py": "import yaml"}
    folders = [
        make_skill(tmp_path, "first", files=script),
        make_skill(tmp_path, "second", body="Run `npm install -g left-pad`."),
    ]
    for stream in (sys.stdin, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    granted = settle_access(load(*folders))
    assert [need.requirement for need in granted.packages] == ["pyyaml", "left-pad"]
    shown = capsys.readouterr().err
    assert "in scripts      pyyaml" in shown
    assert "install lines   npm:left-pad" in shown
    assert shown.count("Install these packages") == 1


@pytest.mark.parametrize(
    ("typed", "kinds"), [(b"y\n\n", ["network", "secrets"]), (b"n\ny\n", ["packages"])]
)
def test_a_terminal_is_asked_and_the_default_is_no(tmp_path, endpoint, typed, kinds):
    folder = asking(tmp_path)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    command = [SKILLKIT, "run", "--offline", "--sandbox", "none", "--skill", folder, "go"]
    subprocess.run(command, cwd=tmp_path, stdin=terminal, stderr=terminal, check=False, timeout=60)
    os.close(terminal)
    os.close(keyboard)
    (grant,) = read_grants().values()
    assert [kind for kind, entries in grant.permissions if entries] == kinds


def test_grants_are_listed_and_revoked(tmp_path, skillkit):
    first, second = asking(tmp_path / "a"), asking(tmp_path / "b")
    settle(first, grant=True)
    settle(second, install_deps=True)
    assert "greeter  secrets   API_TOKEN@api.test" in skillkit("grants", "list").stdout
    assert "other has no grants" in skillkit("grants", "revoke", "greeter", "other", code=1).stderr
    skillkit("grants", "revoke", "./a/greeter")
    assert settle(first) == []
    assert skillkit.json("grants", "revoke", "--all", "--json")["revoked"] == [
        {
            "name": "greeter",
            "source": str(second),
            "network": [],
            "secrets": [],
            "packages": ["rich"],
        }
    ]
    assert not read_grants()


@pytest.mark.parametrize("text", ["{", json.dumps({"format": 2, "grants": {}})])
def test_an_unreadable_store_grants_nothing_and_is_kept(tmp_path, text):
    grants_file().parent.mkdir(parents=True)
    grants_file().write_text(text)
    with pytest.raises(ConfigError, match="damaged, or was written by a newer"):
        settle(asking(tmp_path), grant=True)
    assert grants_file().read_text() == text
