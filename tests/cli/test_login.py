import pytest

from skillkit.config import load_settings
from tests.support.skills import tree


@pytest.mark.parametrize("saved", ["{}\n", "\ufeff{}\r\n"], ids=["unix", "windows"])
def test_saves_a_piped_token_and_the_registry(skillkit, registry_server, saved):
    url, token = registry_server.url, registry_server.token

    reply = skillkit.json("login", f"{url}/v1/", "--json", stdin=saved.format(token))

    assert (reply["registry"], reply["admin"]) == (url, True)
    assert (load_settings().registry, load_settings().token_for(url)) == (url, token)


def test_a_wrong_token_is_not_saved(skillkit, skillkit_home, registry_server):
    done = skillkit("login", registry_server.url, "--token", "mistyped", code=1)

    assert "did not accept the token" in done.stderr
    assert "mistyped" not in done.stderr
    assert tree(skillkit_home) == {}


def test_no_token_is_wrong_usage(skillkit, registry_server):
    assert "No token given" in skillkit("login", registry_server.url, code=2).stderr


def test_warns_when_the_environment_overrides_the_login(skillkit, registry_server):
    done = skillkit(
        "login", registry_server.url, stdin=registry_server.token, env={"SKILLKIT_TOKEN": "old"}
    )

    assert "SKILLKIT_TOKEN is set" in done.stderr
