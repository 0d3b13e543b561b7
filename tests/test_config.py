import pytest

from skillkit import config
from skillkit.config.paths import config_file, credentials_file
from skillkit.config.settings import save_login
from skillkit.errors import ConfigError


def test_flags_beat_the_environment_which_beats_the_file(monkeypatch):
    config_file().write_text('model = "file"\nsandbox = "none"\nbase_url = "http://file"')
    monkeypatch.setenv("SKILLKIT_MODEL", "environment")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://environment")
    settings = config.load_settings(model="flag", base_url=None)
    assert (settings.model, settings.base_url) == ("flag", "http://environment")
    assert settings.sandbox == "none"


def test_a_file_saved_by_notepad_reads_like_a_clean_one():
    config_file().write_bytes('\ufeff# mine\r\nmodel = "m"\r\n'.encode())
    assert config.load_settings().model == "m"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'modle = "m"', "modle: unknown setting"),
        (b"model = m", "line 1"),
        ('model = "m"'.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_faulty_file_is_named_with_the_cause(content, cause):
    config_file().write_bytes(content)
    with pytest.raises(ConfigError, match=rf"(?s)config\.toml.*{cause}"):
        config.load_settings()


def test_a_token_goes_only_to_its_own_registry():
    config_file().write_text('registry = "http://a.test/"\ntoken = "for-a"')
    save_login("http://b.test/v1/", "for-b", make_default=False)
    assert config.load_settings(registry="http://a.test").token_for("http://a.test") == "for-a"
    assert config.load_settings().token_for("http://b.test") == "for-b"
    assert config.load_settings(registry="http://c.test").token_for("http://c.test") is None


def test_a_token_in_the_environment_stays_with_the_registry_named_beside_it(monkeypatch):
    monkeypatch.setenv("SKILLKIT_TOKEN", "secret")
    assert config.load_settings(registry="http://b.test").token == "secret"
    monkeypatch.setenv("SKILLKIT_REGISTRY", "http://a.test")
    assert config.load_settings().token == "secret"
    assert config.load_settings(registry="http://b.test").token is None


def test_logging_in_keeps_comments_and_hides_the_token_from_others():
    config_file().write_text('# mine\nmodel = "m"\n')
    save_login("http://a.test", "secret")
    assert config_file().read_text().startswith('# mine\nmodel = "m"\n')
    assert credentials_file().stat().st_mode & 0o077 == 0
