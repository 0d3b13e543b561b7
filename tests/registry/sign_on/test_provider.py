"""The ways in which providers differ, played by a look-alike, and the settings that meet them."""

import dataclasses
import socket

import httpx
import pytest
from click.testing import CliRunner

from skillkit.cli.registry.serve import serve
from skillkit.errors import ConfigError
from skillkit_registry import issuers
from skillkit_registry.issuers import IssuerError
from skillkit_registry.sso.profile import RefusedError, read_profile
from skillkit_registry.sso.provider import Provider, Tokens
from skillkit_registry.sso.settings import SignOnSettings
from tests.support.issuer import DISCOVERY, SigningIssuer

SETTINGS = SignOnSettings(
    issuer="https://id.example/",
    client_id="registry",
    client_secret="secret",
    public_url="https://skills.example",
)
BASIC = ["openid", "profile", "email"]


@pytest.fixture
def server():
    with SigningIssuer() as server:
        for name in ("authorization", "token", "userinfo"):
            server.replies[DISCOVERY][f"{name}_endpoint"] = f"{server.url}/{name}"
        server.replies["/userinfo"] = {"sub": "subject"}
        yield server
    issuers.issuer_at.cache_clear()  # Another test's server may get the same port.


def provider_of(server, **settings):
    return Provider(dataclasses.replace(SETTINGS, issuer=server.url, **settings))


def sign_in(server, **claims):
    id_token = server.sign(**{"aud": "registry", "nonce": "nonce"} | claims)
    server.replies["/token"] = {"access_token": "access", "id_token": id_token}
    return provider_of(server).exchange("code", nonce="nonce", verifier="verifier")[0]


def profile(claims, **settings):
    return read_profile(dataclasses.replace(SETTINGS, **settings), {"sub": "subject"} | claims)


@pytest.mark.parametrize(
    ("host", "listed", "settings", "expected"),
    [
        ("accounts.google.com", BASIC, {}, "access_type=offline&prompt=consent"),
        ("login.microsoftonline.com", [*BASIC, "offline_access"], {}, "scope=offline_access"),
        (
            "dex",
            [*BASIC, "groups", "offline_access"],
            {},
            "scope=groups offline_access&prompt=consent",
        ),
        ("silent", None, {}, "scope=offline_access&prompt=consent"),
        ("other", None, {"scopes": "profile,email roles"}, "scope=roles"),
        ("other", None, {"parameters": "prompt=&hd=a&state=b"}, "scope=offline_access&hd=a"),
    ],
)
def test_each_provider_is_asked_in_its_own_way(
    server, monkeypatch, host, listed, settings, expected
):
    server.replies[DISCOVERY]["scopes_supported"] = listed
    provider = provider_of(server, **settings)
    monkeypatch.setattr(SignOnSettings, "host", host)

    asked = httpx.URL(provider.authorization_url(state="state", nonce="n", verifier="v")).params

    extras = dict(httpx.QueryParams(expected))
    assert dict(asked.remove("code_challenge")) == extras | {
        "scope": " ".join([*BASIC, *extras.get("scope", "").split()]),
        "response_type": "code",
        "client_id": "registry",
        "redirect_uri": "https://skills.example/ui/sso/callback",
        "state": "state",
        "nonce": "n",
        "code_challenge_method": "S256",
    }


def test_userinfo_is_asked_only_for_what_the_id_token_lacks(server):
    assert sign_in(server, groups=["docs"], email="writer@example.com").groups == {"docs"}
    assert "/userinfo" not in server.asked
    server.replies["/userinfo"]["groups"] = ["sales"]
    assert sign_in(server, email="writer@example.com").groups == {"sales"}


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"nonce": "other"}, "nonce"),
        ({"nonce": None}, "nonce"),
        ({"aud": "other"}, "audience"),
        ({"aud": ["registry", "other"]}, "azp"),
        ({"azp": "other"}, "azp"),
        ({"exp": 1}, "expired"),
        ({"sub": "other"}, "another person"),
    ],
)
def test_a_wrong_id_token_signs_nobody_in(server, claims, cause):
    with pytest.raises(IssuerError, match=cause):
        sign_in(server, **claims)


def test_a_refresh_needs_no_id_token_but_must_be_about_the_same_person(server):
    provider = provider_of(server)
    assert provider.refreshed_profile("subject", Tokens(access_token="a")).subject == "subject"
    for id_token in (None, server.sign(aud="registry")):
        with pytest.raises(IssuerError, match="another person"):
            provider.refreshed_profile("other", Tokens(access_token="a", id_token=id_token))


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ((400, {"error": "invalid_grant"}), RefusedError),
        ((400, {"error": "invalid_request", "error_description": ["odd"]}), RefusedError),
        ((500, {"error": "invalid_request"}), RefusedError),
        ((401, {"error": "invalid_client"}), IssuerError),
        ((401, {"error": "unauthorized_client"}), IssuerError),
        ((429, {"error": "too_many_requests"}), IssuerError),
        ((500, {"error": "unknown_error"}), IssuerError),
        ((403, "a firewall's page"), IssuerError),
        ((302, {}), IssuerError),
        ({"access_token": 5, "expires_in": "soon"}, IssuerError),
        ({"access_token": "a", "refresh_token": "\ud800"}, IssuerError),
        ([], IssuerError),
    ],
)
def test_a_refusal_is_told_from_a_failure(server, reply, error):
    server.replies["/token"] = reply
    with pytest.raises(error):
        provider_of(server).refresh("token")


@pytest.mark.slow
def test_a_provider_that_hangs_is_not_waited_for_again_at_once(server, monkeypatch):
    monkeypatch.setattr(issuers, "TIMEOUT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server.replies[DISCOVERY]["token_endpoint"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        provider = provider_of(server)

        for _ in range(2):
            with pytest.raises(IssuerError, match="did not answer in time"):
                provider.refresh("token")

        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


@pytest.mark.parametrize(
    ("claim", "claims", "groups"),
    [
        ("groups", {"groups": ["/dev/tools", "All Hands", 7]}, {"/dev/tools", "All Hands", "7"}),
        ("groups", {"groups": "docs"}, {"docs"}),
        ("groups", {"groups": ["*", "", " docs", "a\x00", "x" * 999, None, {}]}, set()),
        ("realm_access.roles", {"realm_access": {"roles": ["docs"]}}, {"docs"}),
        ("realm_access.roles", {"realm_access": "docs"}, set()),
        ("https://example.com/groups", {"https://example.com/groups": ["docs"]}, {"docs"}),
        ("roles", {"roles": {"docs": {"tenant": 1}}, "groups": ["sales"]}, {"docs"}),
    ],
)
def test_groups_come_in_many_forms(claim, claims, groups):
    assert profile(claims, groups_claim=claim).groups == groups


def test_groups_that_are_too_many_for_entras_token_come_from_graph_or_stop_the_sign_in(server):
    overage = {"_claim_names": {"groups": "src1"}}
    with pytest.raises(IssuerError, match="too many groups") as refused:
        sign_in(server, **overage)
    assert "User.Read" in refused.value.hint

    groups = [f"group-{number}" for number in range(201)]
    server.replies["/v1.0/me/getMemberObjects"] = {"value": groups}
    assert sign_in(server, **overage).groups == set(groups)


def test_a_person_needs_one_of_the_allowed_claims():
    allow = (("hd", "example.com"), ("email", "guest@example.org"))
    guest = {"email": "guest@example.org"}
    for claims in ({"hd": "example.com"}, guest | {"email_verified": True}):
        assert profile(claims, allow=allow).subject == "subject"
    for claims in ({}, {"hd": "example.com.test"}, guest, guest | {"email_verified": "false"}):
        with pytest.raises(RefusedError):
            profile(claims, allow=allow)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"issuer": "https://accounts.google.com"}, "anyone can have an account"),
        ({"client_secret": "# the secret\nsecret"}, "client secret has a character"),
        ({"issuer": "http://id.example"}, "URL of an issuer"),
        ({"public_url": "http://skills.example"}, "URL of the registry"),
    ],
)
def test_unsafe_settings_are_refused(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        dataclasses.replace(SETTINGS, **settings)


def test_serve_names_the_settings_that_are_missing(tmp_path):
    (tmp_path / "secret").write_text("secret\n")

    done = CliRunner().invoke(serve, f"--port 0 --oidc-client-secret-file {tmp_path}/secret")

    assert done.exception.message == "single sign-on also needs --oidc-issuer and --oidc-client-id"
