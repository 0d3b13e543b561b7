"""What the client does when its token or its pace is refused."""

from types import SimpleNamespace

import pytest

from skillkit.client import registry as client_module
from skillkit.client.registry import MAX_RETRIES, RegistryClient
from skillkit.errors import AuthenticationError, RateLimitError, RegistryError
from skillkit_registry.registry import DEFAULTS
from skillkit_registry.store.schema import attempts, tokens
from tests.client.helpers import publish
from tests.support.skills import make_skill
from tests.support.team import Team


def change(registry, statement):
    with registry.store.database.write() as connection:
        connection.execute(statement)


def on_sleep(monkeypatch, action):
    monkeypatch.setattr(client_module, "time", SimpleNamespace(sleep=action))


@pytest.mark.parametrize("cause", ["expired", "revoked", "disabled"])
def test_the_user_learns_why_a_token_stopped_working(registry, cause):
    with Team(registry) as team:
        team.user("ann")
        token = team.token("ann")
        if cause == "expired":
            change(registry, tokens.update().where(tokens.c.id == token["id"]).values(expires_at=1))
        elif cause == "revoked":
            team.admin("DELETE", f"/v1/tokens/{token['id']}")
        else:
            team.admin("POST", "/v1/users/ann", disabled=True)

    with (
        RegistryClient(registry.url, token=token["secret"]) as client,
        pytest.raises(AuthenticationError, match=cause),
    ):
        client.identity()


def test_a_limited_upload_is_sent_again_whole(registry, tmp_path, monkeypatch, caplog):
    publish(make_skill(tmp_path / "first", version="1.0.0"))
    change(registry, attempts.update().values(count=DEFAULTS.uploads_per_minute))
    on_sleep(monkeypatch, lambda _: change(registry, attempts.delete()))

    assert publish(make_skill(tmp_path / "second", version="2.0.0")).version == "2"
    assert "trying again in" in caplog.text


def test_a_wrong_token_is_not_waited_for(registry, monkeypatch):
    waits = []
    on_sleep(monkeypatch, waits.append)
    with RegistryClient(registry.url, token="wrong") as client:
        with pytest.raises(AuthenticationError):
            client.identity()
        change(registry, attempts.update().values(count=DEFAULTS.failed_logins_per_minute))
        with pytest.raises(RateLimitError):
            client.identity()
    assert waits == []


@pytest.mark.parametrize(
    ("header", "timeout", "expected"),
    [("7", None, [7] * MAX_RETRIES), ("7", 2, []), ("61", None, []), ("soon", None, [])],
)
def test_waiting_is_bounded(impostor, monkeypatch, header, timeout, expected):
    waits = []
    on_sleep(monkeypatch, waits.append)
    impostor.replies["/v1/me"] = (429, b"Slow down", ("Retry-After", header))

    with (
        RegistryClient(impostor.url, timeout=timeout) as client,
        pytest.raises(RegistryError, match="429"),
    ):
        client.identity()
    assert waits == expected
