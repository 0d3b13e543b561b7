import pytest

from skillkit import config
from skillkit.config.endpoints import BUILT_IN
from skillkit.config.paths import config_file
from skillkit.errors import ConfigError

TEAM = """
[profiles.team]
base_url = "https://team.test/v1"
model = "big"
api_key_env = "TEAM_KEY"
headers = { X-Team = "docs" }
env_headers = { X-User = "TEAM_USER", X-Unset = "TEAM_UNSET" }
query = { tag = "a" }
"""


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("TEAM_KEY", "for-team")
    monkeypatch.setenv("TEAM_USER", "me")
    for name in ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)


def chosen(toml="", **flags):
    config.config_dir().mkdir(parents=True, exist_ok=True)
    config_file().write_text(toml)
    return config.load_settings(**flags).endpoint()


def test_a_profile_replaces_the_unnamed_endpoint_and_flags_beat_it(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://other.test")
    monkeypatch.setenv("SKILLKIT_MODEL", "other")
    team = chosen(f'profile = "team"\nreasoning_effort = "high"\n{TEAM}', context_window=9000)
    assert (team.base_url, team.model, team.api_key) == ("https://team.test/v1", "big", "for-team")
    assert team.headers == {"X-Team": "docs", "X-User": "me"}
    assert (team.context_window, team.reasoning_effort) == (9000, None)
    assert "for-team" not in repr(team)
    assert chosen(profile="ollama").model == "other"


@pytest.mark.parametrize(
    ("toml", "flags"),
    [
        ('api_key = "in-file"', {"profile": "ollama"}),
        ("", {"profile": "lmstudio"}),
        ("", {"profile": "llamacpp"}),
        ("", {"profile": "azure", "base_url": "https://other.test"}),
        ("", {"profile": "openai", "base_url": "https://other.test"}),
        ("", {"profile": "openai", "base_url": "http://api.openai.com/v1"}),
        ('[profiles.openai]\nbase_url = "https://other.test"', {"profile": "openai"}),
        ('[profiles.mine]\nbase_url = "https://other.test"', {"profile": "mine"}),
        (TEAM, {"profile": "team", "base_url": "https://other.test"}),
    ],
)
def test_secrets_stay_with_the_server_that_they_are_for(toml, flags):
    endpoint = chosen(toml, **flags)
    assert (endpoint.api_key, endpoint.headers, endpoint.query) == (None, {}, {})


@pytest.mark.parametrize("flags", [{}, {"profile": "openai"}])
def test_openai_needs_only_a_key(flags):
    endpoint = chosen(**flags)
    assert (endpoint.api_key, endpoint.model) == ("for-openai", "gpt-5.5")
    assert endpoint.server_compaction


@pytest.mark.parametrize("path", ["", "/", "/openai/v1/"])
def test_azure_needs_only_its_own_variables(monkeypatch, path):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"https://azure.test{path}")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "for-azure")
    azure = chosen(profile="azure")
    assert azure.base_url == "https://azure.test/openai/v1"
    assert (azure.api_key_header, azure.api_key) == ("api-key", "for-azure")
    assert chosen(profile="azure", base_url="https://second.test/openai/v1").api_key == "for-azure"


@pytest.mark.parametrize(
    ("vendors", "flags", "variable"),
    [
        (["ANTHROPIC"], {}, "ANTHROPIC"),
        (["GEMINI"], {}, "GEMINI"),
        (["GEMINI", "ANTHROPIC"], {}, "ANTHROPIC"),
        (["OPENAI", "ANTHROPIC", "GEMINI"], {}, "OPENAI"),
        (["OPENAI", "ANTHROPIC"], {"model": "claude-opus"}, "ANTHROPIC"),
        (["ANTHROPIC", "GEMINI"], {"model": "gemini-pro"}, "GEMINI"),
        (["OPENAI", "ANTHROPIC"], {"api": "messages"}, "ANTHROPIC"),
        (["OPENAI", "ANTHROPIC"], {"base_url": "https://api.anthropic.com"}, "ANTHROPIC"),
        (["OPENAI", "OPENROUTER"], {"profile": "openrouter"}, "OPENROUTER"),
    ],
)
def test_a_key_goes_to_its_own_vendor(monkeypatch, vendors, flags, variable):
    monkeypatch.delenv("OPENAI_API_KEY")
    for vendor in vendors:
        monkeypatch.setenv(f"{vendor}_API_KEY", f"for-{vendor}\n")
    endpoint, built_in = chosen(**flags), BUILT_IN[variable.lower()]
    assert endpoint.api_key == f"for-{variable}"
    assert built_in["base_url"].startswith(endpoint.base_url)
    assert endpoint.api == built_in.get("api", "responses")


@pytest.mark.parametrize("flags", [{"api": "messages"}, {"profile": "gemini"}])
def test_openais_key_goes_to_no_other_vendor(flags):
    assert chosen(**flags).api_key is None


@pytest.mark.parametrize("flags", [{}, {"api": "messages"}, {"model": "claude-opus"}])
def test_a_vendors_key_does_not_follow_another_address(monkeypatch, flags):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "for-anthropic")
    assert chosen(base_url="https://other.test/v1", **flags).api_key is None


@pytest.mark.parametrize(
    ("route", "api"), [("chat/completions", "chat"), ("messages/", "messages")]
)
def test_a_whole_address_names_the_api(route, api):
    assert chosen(base_url=f"https://other.test/v1/{route}").api == api


@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/"])
def test_anthropics_address_variable_keeps_its_path(monkeypatch, suffix):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"https://proxy.test/v1/team/anthropic{suffix}")
    assert chosen(profile="anthropic").base_url == "https://proxy.test/v1/team/anthropic/v1"


def test_ollama_is_known_by_its_address_and_a_built_in_profile_can_be_changed():
    assert chosen(base_url="http://127.0.0.1:11434/v1").context_window == 4096
    assert chosen(base_url="http://127.0.0.1:11435/v1").context_window is None
    larger = chosen("[profiles.ollama]\ncontext_window = 32768", profile="ollama")
    assert (larger.context_window, larger.developer_role) == (32768, "system")


@pytest.mark.parametrize(
    ("toml", "flags", "message"),
    [
        (TEAM, {"profile": "teem"}, "no profile 'teem'\n.*openrouter, team"),
        ('[profiles.mine]\nmodel = "m"', {"profile": "mine"}, "has no base_url"),
        ("", {"profile": "azure"}, "AZURE_OPENAI_ENDPOINT"),
        ("", {"profile": "ollama", "native_shell": True}, "no native shell"),
        ("", {"api": "chat", "native_shell": True}, "only the Responses API"),
        ('api = "anthropic"', {}, "api: .*'responses', 'chat' or 'messages'"),
        ("", {"context_window": 0}, "context_window: .*greater than 0"),
        ('[profiles.mine]\nurl = "x"', {}, "profiles.mine.url: unknown setting"),
        ("[mcp_servers.docs]", {}, "mcp_servers.docs: give either command or url"),
        ('[mcp_servers.docs]\nurl = "u"\nargs = ["a"]', {}, "args cannot be used with url"),
    ],
)
def test_a_mistake_is_named(toml, flags, message):
    with pytest.raises(ConfigError, match=message):
        chosen(toml, **flags)
