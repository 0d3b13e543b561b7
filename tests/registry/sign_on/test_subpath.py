"""Chromium, skillkit and git through real nginx, to three registries on one host."""

from contextlib import ExitStack
from typing import NamedTuple

import pytest
from playwright.sync_api import expect

from tests.registry.sign_on.test_commands import logging_in, outcome
from tests.registry.test_web_install import INSTALL, Terminal
from tests.registry.uploads import publish, zip_of
from tests.support.browser import follow, press, sign_in
from tests.support.nginx import Nginx
from tests.support.openid import OpenIdProvider
from tests.support.registry import client_of, running_registry
from tests.support.skills import skill_md

pytestmark = pytest.mark.slow

# /tools is stripped and announced in a header. /team/skills is neither, and has a public URL.
LOCATIONS = """
location /tools/ {{ proxy_pass {}/; }}
location /team/skills {{ proxy_pass {}; }}
location / {{ proxy_pass {}; }}
"""
SUB_PATHS = ("/tools", "/team/skills", "")


class Site(NamedTuple):
    proxy: Nginx
    provider: OpenIdProvider
    tokens: dict[str, str]
    """Each registry's admin token, by its URL."""


def greeter(sub_path):
    files = {
        "SKILL.md": skill_md(body=f"Read [the notes](notes.md). From {sub_path}/."),
        "notes.md": "![A dot](dot.svg)",
        "dot.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>',
    }
    return zip_of({f"greeter/{path}": text for path, text in files.items()})


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    proxy = Nginx()
    with ExitStack() as stack:
        provider = stack.enter_context(OpenIdProvider(proxy.issuer))
        provider.register(public_url := f"{proxy.url}/team/skills")
        sign_on = provider.env | proxy.env | {"SKILLKIT_PUBLIC_URL": public_url}
        servers = {}
        for sub_path, env in zip(SUB_PATHS, ({}, sign_on, {}), strict=True):
            running = running_registry(tmp_path_factory.mktemp("registry"), env=env)
            server = servers[proxy.url + sub_path] = stack.enter_context(running)
            with client_of(server.url, server.token) as api:
                publish(api, greeter(sub_path))
        locations = LOCATIONS.format(*(each.url for each in servers.values()))
        stack.enter_context(proxy.to(locations, provider, announced=["/tools"]))
        yield Site(proxy, provider, {url: each.token for url, each in servers.items()})


@pytest.fixture
def page(browser):
    with browser.new_context(ignore_https_errors=True) as context:
        yield context.new_page()


@pytest.fixture
def terminal(site, tmp_path):
    terminal = Terminal(tmp_path / "fresh")
    terminal.env |= site.proxy.env | {
        "SKILLKIT_REGISTRY": site.proxy.url,
        "GIT_SSL_CAINFO": site.proxy.env["SSL_CERT_FILE"],
        "GIT_TERMINAL_PROMPT": "0",
    }
    return terminal


def command(page, label):
    return page.get_by_label(label, exact=True).first.input_value()


@pytest.mark.parametrize("sub_path", SUB_PATHS[:2])
def test_a_visit_never_leaves_the_sub_path(site, page, terminal, sub_path):
    url, replies = site.proxy.url + sub_path, []
    page.on("response", lambda reply: replies.append((reply.url, reply.status)))

    page.goto(url)
    page.get_by_label("Token").fill(site.tokens[url])
    press(page, "Sign in" if sub_path == "/tools" else "Use the token")
    page.get_by_role("searchbox").fill("greeter")
    press(page, "Search")
    follow(page, "default/greeter")
    terminal.run(command(page, "Command to log in"), site.tokens[url])
    terminal.run(command(page, INSTALL))
    assert terminal.installed().endswith(f"From {sub_path}/.")

    follow(page, "the notes")
    expect(page.get_by_alt_text("A dot")).to_have_js_property("naturalWidth", 7)
    follow(page, "Namespaces")
    page.get_by_label("Name", exact=True).fill("annex")
    press(page, "Create namespace")
    expect(page).to_have_url(f"{url}/ui/namespaces/annex")
    expect(page.locator(".notice")).to_contain_text("annex")
    press(page, "Sign out")
    expect(page).to_have_url(f"{url}/ui/sign-in")

    assert (f"{url}/ui/static/style.css", 200) in replies
    assert [each for each in replies if not each[0].startswith(url) or each[1] >= 400] == []


def test_registries_on_one_host_keep_their_own_sessions(site, page):
    tools, team, root = site.tokens
    site.provider.set_account("id-1", preferred_username="writer")

    for url in (tools, root):
        sign_in(page, site.tokens[url], url)
    page.goto(f"{team}/ui/tokens")
    follow(page, "Sign in with single sign-on")
    page.get_by_label("Account").fill("id-1")
    page.get_by_role("button", name="Continue").click()
    expect(page).to_have_url(f"{team}/ui/tokens")

    names = [cookie["name"] for cookie in page.context.cookies(root)]
    assert [name.startswith("__Host-") for name in names] == [True] * 3
    for url in site.tokens:
        page.goto(f"{url}/ui/tokens")
        press(page, "Sign out")


def test_login_is_approved_under_the_sub_path(site, page):
    url = f"{site.proxy.url}/team/skills"
    site.provider.set_account("id-2", preferred_username="reader")

    with logging_in(url, env=site.proxy.env) as (process, address):
        page.goto(address)
        page.get_by_label("Account").fill("id-2")
        page.get_by_role("button", name="Continue").click()
        page.get_by_role("button", name="Approve").click()
        assert outcome(process) == (0, f"Logged in to {url} as reader.")


def test_git_gets_each_registry_its_own_token(site, terminal):
    for url, token in site.tokens.items():  # The root comes last, and its key matches them all.
        terminal.run(f"skillkit login {url} && skillkit git-credential setup {url}", token)

    for number, sub_path in enumerate(SUB_PATHS):
        terminal.run(f"git clone {site.proxy.url}{sub_path}/git/default.git {number}")
        assert terminal.installed(folder=f"{number}/skills").endswith(f"From {sub_path}/.")
