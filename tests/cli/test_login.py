import pytest

from skillkit.config import load_settings
from skillkit.config.paths import config_file
from tests.client.helpers import dead_address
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


@pytest.mark.slow
def test_logout_only_forgets_a_token_that_was_pasted_in(skillkit, registry_server):
    skillkit("login", registry_server.url, stdin=registry_server.token)
    assert "admin of the whole registry" in skillkit("whoami").stdout

    assert "stays valid" in skillkit("logout").stderr

    assert "skillkit login" in skillkit("whoami", code=1).stderr
    assert "No token is saved" in skillkit("logout").stdout
    assert skillkit.json("whoami", "--json", env=registry_server.env)["user"] == "admin"


@pytest.mark.slow
def test_logout_forgets_a_token_in_the_config_though_the_registry_is_down(skillkit, skillkit_home):
    skillkit_home.mkdir(exist_ok=True)
    with dead_address() as url:
        config_file().write_text(f'registry = "{url}"\ntoken = "skk_old"\n')
        assert "forgotten, but not revoked" in skillkit("logout").stderr
    assert "skk_old" not in config_file().read_text()


@pytest.mark.slow
def test_a_browser_is_of_no_use_without_single_sign_on(skillkit, registry_server):
    done = skillkit("login", registry_server.url, "--no-browser", code=1)

    assert "has no single sign-on" in done.stderr


@pytest.mark.slow
def test_a_mistaken_address_is_answered_with_the_right_one(skillkit, registry_server):
    url = registry_server.url

    def refusal(address):
        return skillkit("login", address, stdin=registry_server.token, code=1).stderr

    assert refusal(url.removeprefix("http://")).endswith(f"Write it like {url}\n")
    assert refusal(f"{url}/ui/sign-in").endswith(f"skillkit login {url}\n")
    assert "does not speak TLS" in refusal(url.replace("http:", "https:"))
