import signal
import socket
import subprocess

import httpx
import pytest

from skillkit import config
from skillkit.config.settings import save_login
from tests.registry.uploads import publish, skill_zip
from tests.support.registry import client_of, serving
from tests.support.team import Team

pytestmark = pytest.mark.slow


def as_local_user(url):
    token = config.load_settings().token_for(url)
    return httpx.Client(base_url=url, headers={"authorization": f"Bearer {token}"})


def test_the_login_and_the_skills_outlast_a_kill_and_a_change_of_port(tmp_path):
    with serving(tmp_path) as (process, first), as_local_user(first) as api:
        assert config.load_settings().registry == first
        assert api.get("/v1/me").json()["user"] == "admin"
        skill = publish(api, skill_zip()).skill
        process.kill()

    token = config.load_settings().token_for(first)
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("registry.db*"))
    assert skill.id.encode() in stored
    assert token.encode() not in stored

    with serving(tmp_path) as (_, second), as_local_user(second) as api:
        assert config.load_settings().registry == second
        assert config.load_settings().token_for(second) == token
        assert api.get(f"/v1/skills/{skill.id}/content").status_code == 200


def test_a_start_replaces_a_lost_token_and_leaves_another_default_alone(registry):
    save_login("https://skills.example.com", "theirs")
    elsewhere = {"SKILLKIT_REGISTRY": "", "SKILLKIT_TOKEN": ""}

    with serving(registry.storage, env=elsewhere, stderr=subprocess.PIPE) as (process, url):
        with as_local_user(url) as api:
            assert api.get("/v1/me").json()["admin"]
            api.post("/v1/resolve", json={"refs": []}).raise_for_status()
        process.send_signal(signal.SIGINT)
        more_output, notes = process.communicate()

    assert (process.returncode, more_output) == (0, "")
    assert "a new token" in notes
    assert "Warning" not in notes
    assert "default registry stays https://skills.example.com" in notes
    assert config.load_settings().token_for(url) not in notes


def test_a_busy_port_is_one_error_and_changes_nothing(skillkit, skillkit_home, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = skillkit("serve", "--port", port, "--data", tmp_path / "data", code=1)

    assert done.stderr.startswith(f"error: cannot listen on 127.0.0.1 port {port}: Address already")
    assert not (tmp_path / "data").exists()
    assert not list(skillkit_home.iterdir())


def test_a_replica_with_no_way_in_does_not_start(skillkit, tmp_path):
    done = skillkit("serve", "--no-login", "--port", 0, "--data", tmp_path / "data", code=1)

    assert "Set SKILLKIT_ADMIN_TOKEN" in done.stderr


def test_a_proxy_must_be_an_address(skillkit):
    assert "10.0.0.0/8" in skillkit("serve", "--trusted-proxies", "*", code=2).stderr


@pytest.mark.parametrize(
    ("proxies", "second_client"), [("192.0.2.1, 127.0.0.0/8", 401), ("192.0.2.1", 429)]
)
def test_only_a_trusted_proxy_can_name_the_client(tmp_path, proxies, second_client):
    env = {"SKILLKIT_TRUSTED_PROXIES": proxies, "SKILLKIT_FAILED_LOGINS_PER_MINUTE": "1"}
    with serving(tmp_path, env=env) as (_, url), client_of(url, "wrong") as api:
        statuses = [
            api.get("/v1/me", headers={"x-forwarded-for": client}).status_code
            for client in ("198.51.100.1", "198.51.100.1", "198.51.100.2")
        ]

    assert statuses == [401, 429, second_client]


def test_a_start_does_not_settle_for_a_narrow_token_of_the_admin(registry):
    with Team(registry) as team:
        narrow = team.token("admin", role="reader")["secret"]
    save_login(registry.url, narrow)
    env = {"SKILLKIT_REGISTRY": "", "SKILLKIT_TOKEN": "", "SKILLKIT_ADMIN_TOKEN": narrow}

    with serving(registry.storage, env=env) as (_, url), as_local_user(url) as api:
        assert api.get("/v1/me").json()["admin"]
