"""Signing in and out through the command, against a real OAuth server on loopback."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import ANY

import httpx
import pytest
import tomlkit
from pydantic import ValidationError

from skillkit import config
from skillkit.config import McpServer
from skillkit.config.credentials import read_credentials
from skillkit.config.paths import config_file, credentials_file
from skillkit.tools.mcp import connect_mcp
from tests.mcp_tools import helpers
from tests.support import needs
from tests.support.command import SKILLKIT
from tests.support.endpoint import call, outputs, say, shell

slow = pytest.mark.slow
RUN = ("run", "--sandbox", "bubblewrap", "go")
REDIRECT = {"redirect_uri": "http://127.0.0.1:0/back"}
CONFIDENTIAL = {"client_id": "confidential", "client_secret_env": "WEB_SECRET", **REDIRECT}


def get(url):
    return httpx.get(url, trust_env=False, timeout=60)


def configure(**server):
    config_file().write_text(tomlkit.dumps({"mcp_servers": {"web": server}}))


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Start a server, configure it as `web` and return its origin. The browser is a script."""
    browser = tmp_path / "browser"
    browser.write_text(
        f"#!{sys.executable}\nimport httpx, sys\n"
        "httpx.get(sys.argv[1], trust_env=False, follow_redirects=True)\n"
    )
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    monkeypatch.setenv("WEB_SECRET", "secret-of-the-client")
    script = Path(__file__).with_name("oauth_server.py")
    with ExitStack() as stack:

        def start(**options):
            port = stack.enter_context(helpers.serving(0, script, [json.dumps(options)]))
            origin = f"http://127.0.0.1:{port}"
            get(f"{origin}/log")
            configure(url=f"{origin}/mcp")
            return origin

        yield start


def whoami():
    """What the tool of the configured server says, or else why the server is left out."""

    async def ask():
        async with connect_mcp(config.load_settings().mcp_servers) as mcp:
            return await helpers.call(mcp, "mcp__web__whoami") if mcp.tools() else mcp.warnings[0]

    return asyncio.run(ask())


@contextmanager
def waiting_login():
    """Yield `mcp-login --no-browser` while it waits, and the address that it printed."""
    command = [SKILLKIT, "mcp-login", "web", "--no-browser"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as login:
        try:
            yield login, next(line.strip() for line in login.stderr if "http://" in line)
        finally:
            login.kill()


@slow
def test_a_run_works_between_sign_in_and_sign_out(serve, skillkit, endpoint, skillkit_home):
    needs.program("bwrap")
    origin = serve()
    saved = credentials_file()
    saved.write_text('# Mine.\n[tokens]\n"http://127.0.0.1:1" = "from-0.1.0"\n')
    endpoint.script([say("Done.")])
    assert "Run: skillkit mcp-login web" in skillkit(*RUN).stderr

    login = skillkit("mcp-login", "web")
    assert login.stdout == "Signed in to web.\n"
    assert f"{origin}/authorize?" in login.stderr
    assert saved.stat().st_mode & 0o077 == 0
    assert read_credentials().format == 2

    endpoint.script([call("mcp__web__whoami")], [shell(f"env; cat {saved}")], [say("Done.")])
    run = skillkit(*RUN, "--json")
    assert outputs(endpoint.requests[-1]["input"])[0] == "[token] may read"
    shown = [login.stderr, run.stdout, run.stderr, json.dumps(endpoint.requests)]
    assert "secret-" not in "".join(shown)
    files = [path for path in skillkit_home.rglob("*") if path.is_file()]
    assert [path for path in files if b"secret-" in path.read_bytes()] == [saved]

    logout = skillkit("mcp-logout", "web")
    assert (logout.stdout, logout.stderr) == ("Signed out of web.\n", "")
    assert "revoke" in get(f"{origin}/log").json()
    assert "secret-" not in saved.read_text()
    assert "# Mine." in saved.read_text()
    assert tomllib.loads(saved.read_text()) == {"format": 1, "tokens": ANY}
    assert config.load_settings().token_for("http://127.0.0.1:1") == "from-0.1.0"
    assert "it needs you to sign in" in whoami()
    assert skillkit("mcp-logout", "web").stdout == "Not signed in to web.\n"


@slow
def test_a_pasted_address_finishes_after_wrong_ones(serve):
    serve()
    with waiting_login() as (login, page):
        address = get(page).headers["Location"]
        wrong = ["hello", "http://[", page, address.replace("state=", "state=x")]
        login.stdin.write("\n".join([*wrong, "", f" {address.removeprefix('http://')}\n"]))
        login.stdin.flush()  # It stays open, as a terminal does.
        assert login.wait() == 0
        assert login.stderr.read().count("paste the whole address") == len(wrong)
    assert whoami() == "[token] may read"


@slow
def test_an_interrupted_sign_in_saves_nothing(serve):
    serve()
    with waiting_login() as (login, _):
        login.send_signal(signal.SIGINT)
        assert login.wait() == 130
        assert login.stderr.read().endswith("error: interrupted\n")
    assert not credentials_file().exists()


@slow
def test_processes_that_start_with_an_expired_token_share_one_refresh(serve, skillkit, endpoint):
    needs.program("bwrap")
    origin = serve(lifetime=1)
    skillkit("mcp-login", "web")
    time.sleep(1)
    endpoint.script(*[[say("Done.")]] * 3)
    options = {"cwd": skillkit.cwd, "stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    runs = [subprocess.Popen([SKILLKIT, *RUN], text=True, **options) for _ in range(3)]
    for errors in [run.communicate()[1] for run in runs]:
        assert "MCP tools run outside the sandbox and its network rules: web" in errors
    assert get(f"{origin}/log").json() == ["sign-in", "refresh"]


@slow
@pytest.mark.anyio
async def test_a_conversation_recovers_from_a_revoked_sign_in(serve, skillkit):
    origin = serve()
    skillkit("mcp-login", "web")
    async with connect_mcp(config.load_settings().mcp_servers) as mcp:
        httpx.post(f"{origin}/forget", trust_env=False)
        refused = await helpers.call(mcp, "mcp__web__whoami")
        assert refused.endswith("no longer accepted\n  Run: skillkit mcp-login web")
        skillkit("mcp-login", "web")
        assert await helpers.call(mcp, "mcp__web__whoami") == "[token] may read"


@slow
def test_tokens_stay_with_their_url_and_outlive_no_sign_out(serve, skillkit):
    origin = serve()
    skillkit("mcp-login", "web")
    configure(url=f"{origin}/other")
    assert "it needs you to sign in" in whoami()
    assert set(get(f"{origin}/log").json()) == {"sign-in", "other got None"}
    config_file().unlink()
    skillkit("mcp-logout", "web")
    assert read_credentials().mcp_tokens == {}


@slow
def test_a_missing_scope_names_the_command_that_adds_it(serve, skillkit):
    configure(url=f"{serve()}/mcp", oauth={"scopes": ["write"]})
    skillkit("mcp-login", "web")
    assert whoami().endswith("Run: skillkit mcp-login web --scope=read")
    skillkit("mcp-login", "web", "--scope=read")
    assert whoami() == "[token] may read and write"


@slow
def test_a_refusal_is_shown_as_text(serve, skillkit):
    serve()
    refused = skillkit("mcp-login", "web", "--scope", "forbidden", code=1)
    assert "'access_denied' (Ask your \\x1b[2Jadmin)" in refused.stderr


@slow
def test_a_public_client_signs_in_and_refreshes_without_registration(serve, skillkit):
    origin = serve(closed=True, lifetime=1)
    assert "Set `oauth.client_id`" in skillkit("mcp-login", "web", code=1).stderr
    configure(url=f"{origin}/mcp", oauth={"client_id": "public", **REDIRECT})
    skillkit("mcp-login", "web")
    time.sleep(1)
    assert whoami() == "[token] may read"
    assert get(f"{origin}/log").json() == ["sign-in", "refresh"]


@slow
def test_a_client_secret_goes_only_to_a_named_issuer_and_is_not_saved(serve, skillkit):
    origin = serve(closed=True, lifetime=1)
    configure(url=f"{origin}/mcp", oauth=CONFIDENTIAL)
    assert f"The server suggests {origin}." in skillkit("mcp-login", "web", code=1).stderr

    configure(url=f"{origin}/mcp", oauth={**CONFIDENTIAL, "issuer": origin})
    wrong = skillkit("mcp-login", "web", env={"WEB_SECRET": "wrong"}, code=1)
    assert "Check `oauth.client_id`" in wrong.stderr
    skillkit("mcp-login", "web")
    time.sleep(1)
    assert whoami() == "[token] may read"
    assert os.environ["WEB_SECRET"] not in credentials_file().read_text()

    assert "did not revoke" in skillkit("mcp-logout", "web", env={"WEB_SECRET": ""}).stderr
    assert read_credentials().mcp_tokens == {}


@slow
@pytest.mark.parametrize(
    ("server", "name", "cause"),
    [
        ({"command": "true"}, "wbe", "Choose from: web"),
        ({"command": "true"}, "web", "is a program"),
        ({"url": "http://127.0.0.1:1", "token_env": "T"}, "web", "has fixed credentials"),
        ({"url": "web"}, "web", "is not a web address"),
    ],
)
def test_a_server_that_has_no_sign_in(skillkit, server, name, cause):
    configure(**server)
    assert cause in skillkit("mcp-login", name, code=1).stderr


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"oauth": {"redirect_uri": "https://app.example/back"}}, "loopback address"),
        ({"oauth": {"redirect_uri": "http://localhost:99999/"}}, "loopback address"),
        ({"oauth": {"client_secret_env": "S"}}, "needs client_id"),
        ({"oauth": {}, "headers": {"authorization": "x"}}, "oauth cannot be used with"),
        ({"oauth": {}, "url": "http://me:pw@127.0.0.1:1"}, "oauth cannot be used with"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        McpServer(**{"url": "http://127.0.0.1:1", **settings})
