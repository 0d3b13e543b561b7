"""Reading the user's pip, uv and npm settings."""

import os
import subprocess
import sys
from base64 import b64encode

import pytest
from uv import find_uv_bin

from skillkit.environment.indexes.index import basic
from skillkit.environment.indexes.npm import npm_settings
from skillkit.environment.indexes.python import python_indexes, uv_settings
from skillkit.environment.indexes.uv import default_index
from skillkit.errors import ConfigError
from tests.support.wheels import write_wheel

saved_as = pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["clean", "windows"]
)


@pytest.fixture
def pip_conf(package_settings, monkeypatch):
    """A file that outranks the system's, whose settings it clears."""
    path = package_settings / "pip.conf"
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(path))
    monkeypatch.setattr("skillkit.environment.indexes.pip._files", lambda: [path])
    return path


def urls():
    return [index.url for index in python_indexes()]


def resolve(requirement):
    """Return what the host's uv makes of `requirement` under `uv_settings`."""
    command = [find_uv_bin(), "pip", "compile", "-", "-nq", "--no-header", "--no-annotate"]
    done = subprocess.run(
        [*command, f"--python={sys.executable}"],
        input=requirement,
        env={**os.environ, **uv_settings()},
        capture_output=True,
        text=True,
    )
    return done.stdout.strip() or done.stderr


@saved_as
def test_pips_file_and_variables(pip_conf, monkeypatch, saved):
    text = """[install]
index-url = https://me:p%40ss@main.test/simple
[global]
index_url = https://outranked.test/simple
extra-index-url =
    https://a.test/simple
    https://b.test:8443/simple
trusted-host = b.test:8443
"""
    pip_conf.write_bytes(saved(text).encode())
    assert [(index.url, index.authorization, index.verify) for index in python_indexes()] == [
        ("https://a.test/simple", None, True),
        ("https://b.test:8443/simple", None, False),
        ("https://main.test/simple", basic("me", "p@ss"), True),
    ]
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "https://c.test/simple")
    assert urls() == ["https://c.test/simple", "https://main.test/simple"]


def test_the_public_index_comes_last_wherever_pip_lists_it(package_settings, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://private.test/simple")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", default_index())
    assert urls() == ["https://private.test/simple", default_index()]
    assert uv_settings()["UV_INDEX"] == "https://private.test/simple"
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.delenv("PIP_EXTRA_INDEX_URL")
    assert urls() == [default_index()]


def test_netrc_gives_a_login(package_settings, user_home, monkeypatch):
    (user_home / ".netrc").write_text("machine main.test login me password secret\n")
    monkeypatch.setenv("PIP_INDEX_URL", "https://main.test/simple")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "https://other.test/simple")
    assert [index.authorization for index in python_indexes()] == [None, basic("me", "secret")]


@saved_as
def test_uvs_settings_win_over_pips(package_settings, monkeypatch, saved):
    text = """find-links = ["wheels"]
index = [
  { name = "main", url = "https://main.test/simple", default = true },
  { name = "my-corp", url = "https://corp.test/simple" },
  { name = "pinned", url = "https://pinned.test/simple", explicit = true },
]
"""
    (package_settings / "uv.toml").write_bytes(saved(text).encode())
    monkeypatch.setenv("UV_INDEX", "first=https://first.test/simple")
    monkeypatch.setenv("UV_INDEX_MY_CORP_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_MY_CORP_PASSWORD", "p@ss/")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "https://pip.test/simple")
    assert [(index.url, index.authorization) for index in python_indexes()] == [
        ("https://first.test/simple", None),
        ("https://corp.test/simple", basic("me", "p@ss/")),
        ("https://main.test/simple", None),
        ((package_settings / "wheels").as_uri(), None),
    ]
    assert not {"UV_INDEX", "UV_DEFAULT_INDEX"} & set(uv_settings())


def test_a_projects_settings_are_not_read(wheels, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "uv.toml").write_text('index-url = "https://project.test/simple"')
    (tmp_path / ".npmrc").write_text("registry=https://project.test/")
    monkeypatch.setenv("UV_FIND_LINKS", ".")
    assert urls() == [wheels.as_uri()]
    assert "project" not in npm_settings().registry_url()


def test_the_hosts_uv_follows_pips_settings(python_index, tmp_path, monkeypatch):
    python_index.publish("tool", "2.0")
    (tmp_path / "simple/tool").mkdir(parents=True)
    wheel = write_wheel(tmp_path / "simple/tool", "tool", "1.0")
    wheel.with_name("index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    write_wheel(tmp_path, "linked")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"file://{tmp_path}/simple file://{tmp_path}/gone")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{tmp_path}/gone {tmp_path}")
    assert [resolve("tool"), resolve("tool>1")] == ["tool==1.0", "tool==2.0"]
    monkeypatch.setenv("PIP_NO_INDEX", "true")
    assert resolve("linked") == "linked==1.0"
    assert "No solution" in resolve("tool")


@saved_as
def test_npms_files_and_variables(package_settings, monkeypatch, saved):
    text = f"""; registry=https://commented.test/
registry = "https://main.test/npm"
  @corp:registry=https://corp.test:443/a/b/ # ours
//main.test/:username=me
//main.test/:_password={b64encode(b"secret").decode()}
//corp.test/:_authToken=too-wide
//corp.test/a/:_authToken=${{CORP_TOKEN}}
//corp.test/a/bc/:_authToken=anothers
"""
    (package_settings / "npmrc").write_bytes(saved(text).encode())
    monkeypatch.setenv("CORP_TOKEN", "token")
    settings = npm_settings()
    registries = [settings.registry(settings.registry_url(scope)) for scope in ("@other", "@corp")]
    assert [(registry.url, registry.authorization) for registry in registries] == [
        ("https://main.test/npm", basic("me", "secret")),
        ("https://corp.test:443/a/b/", "Bearer token"),
    ]
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", "https://variable.test/")
    assert npm_settings().registry_url() == "https://variable.test/"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("pip.conf", "index-url = https://me:secret@a.test", r"pip\.conf:1: cannot read"),
        ("pip.conf", "[global]\nindex-url = https://me:secret/@a.test", "pip's index-url"),
        ("uv.toml", 'index-url = ["https://me:secret@a.test"]', r"uv\.toml: .* index-url"),
        ("uv.toml", "index-url = https://me:secret@a.test", r"uv\.toml: .*line 1"),
    ],
)
def test_a_broken_setting_is_named_but_not_quoted(pip_conf, name, text, message):
    pip_conf.with_name(name).write_text(text)
    with pytest.raises(ConfigError, match=message) as caught:
        python_indexes()
    assert "secret" not in str(caught.value)
