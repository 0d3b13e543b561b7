"""The registry under a sub-path, asked as a proxy would ask it."""

import html
import re
from html.parser import HTMLParser
from urllib.parse import urljoin

import httpx
import pytest

from skillkit.errors import ConfigError
from skillkit_registry import subpath
from tests.registry.route_table import ROWS
from tests.registry.uploads import publish, skill_zip, zip_of
from tests.registry.world import World
from tests.support.registry import running_registry
from tests.support.skills import skill_md
from tests.support.team import bearer
from tests.support.visitor import Visitor

HOST = "http://example.test"
SKILL = "/ui/skills/default/greeter"
BAD_PREFIXES = [
    *("//other.test", "/\\other.test", "https://other.test", "tools", "/a//b", "/..", "/a/./b"),
    *("/%2e%2e", '/a"><b', "/a?b", "/a#b", "/a;b", "/a b", "/$(a)", "/a,/b", "/" + "a" * 200),
]


class Proxy(httpx.HTTPTransport):
    """Passes the requests under `prefix` on to a registry, and fails on any other."""

    def __init__(self, registry, prefix, *, strips):
        super().__init__(verify=False)
        self.upstream, self.prefix, self.strips = registry.url, prefix, strips

    def handle_request(self, request):
        target = request.url.raw_path.decode()
        assert str(request.url).startswith(HOST + self.prefix), "it left the sub-path"
        url = self.upstream + (target.removeprefix(self.prefix) if self.strips else target)
        headers = {**request.headers, "x-forwarded-prefix": self.prefix}
        sent = httpx.Request(request.method, url, headers=headers, content=request.read())
        return super().handle_request(sent)


def behind_proxy(registry, prefix="/tools", *, strips=True):
    return Visitor(base_url=HOST + prefix, transport=Proxy(registry, prefix, strips=strips))


@pytest.fixture(params=[True, False], ids=["stripped", "whole"])
def proxied(request, registry):
    with behind_proxy(registry, strips=request.param) as client:
        assert client.submit("/ui/sign-in", token=registry.token).headers["location"] == "/tools/"
        yield client


class Addresses(HTMLParser):
    """Collects a page's links, and every other attribute that looks like an address."""

    def __init__(self, page):
        super().__init__()
        self.links, self.all = [], []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        for name, value in attrs:
            if name in ("href", "src"):
                self.links.append(value)
            # The fields that name a page go back to the registry, which adds the sub-path.
            if value and name != "value" and re.match(r"\.*/|.*(url=|url\()", value):
                self.all.append(value)


@pytest.mark.slow
def test_no_address_on_any_page_leaves_the_sub_path(proxied, team):
    world = World(team)
    world.add_vault()
    pages = [row for row in ROWS if row.route == "/" or row.route.startswith("/ui/")]
    start, seen, waiting = world.state(), set(), []

    def check(reply):
        page, url = Addresses(reply.text), str(reply.url)
        onward = [*page.links, *reply.headers.get_list("location")]
        named = re.findall(rf"{HOST}[^\s\"<]*", html.unescape(reply.text))
        for address in [*page.all, *onward, *named]:
            found = urljoin(url, address)
            assert re.match(rf"{HOST}/tools(/(?!tools)|$)", found) or HOST not in found, url
        return [urljoin(url, each).partition("#")[0] for each in onward]

    for row in pages:
        path = row.route.replace(":path", "").format_map(world.names | row.names)
        if row.method == "GET":
            waiting.append(str(proxied.build_request("GET", path, **row.request).url))
        elif "/sign-" not in path:
            reply = proxied.submit(path, **row.request.get("data", {}))
            assert reply.status_code in (200, 303), row
            check(reply)
            world.go_back_to(start)
    while waiting:
        if (url := waiting.pop()).startswith(HOST) and url not in seen:
            seen.add(url)
            reply = proxied.get(url)
            assert reply.status_code < 400, url
            waiting += check(reply)
            with behind_proxy(team.registry) as anonymous:
                check(anonymous.get(url, follow_redirects=True))
    assert len(seen) > 2 * len(pages)


@pytest.mark.parametrize(
    ("path", "location"),
    [
        ("/ui", "/"),
        ("/ui/skills/default", "/?namespace=default"),
        ("/ui/sign-out", "/"),
        ("/ui/users/", "/ui/users"),
        ("/v1/skills/", "/v1/skills"),
        ("/ui/sign-in?next=/ui/users", "/ui/users"),
        ("/ui/sign-in?next=/ui/skills/a/b/files/..c", "/ui/skills/a/b/files/..c"),
        ("/ui/sign-in?next=/ui/../../other", "/"),
        ("/ui/sign-in?next=/ui/%252E./.%252e/other", "/"),
        ("/ui/sign-in?next=/ui/a\\..\\..\\..", "/"),
        ("/ui/sign-in?next=//other.test", "/"),
    ],
)
def test_redirects_stay_under_the_sub_path(proxied, path, location):
    assert proxied.get(path).next_request.url == f"{HOST}/tools{location}"


def test_the_sub_path_alone_leads_home(proxied):
    assert "<h1>Skills</h1>" in proxied.get(f"{HOST}/tools", follow_redirects=True).text


def test_a_refused_form_is_shown_on_its_own_page(proxied):
    fields = {"page": "/ui/users", "form": "/ui/users", "name": "Not a name"}
    reply = proxied.submit("/ui/users", **fields)

    assert reply.status_code == 400
    assert 'value="Not a name"' in reply.text
    assert 'action="/tools/ui/users"' in reply.text


def test_an_error_page_leads_back_to_the_page_before(proxied):
    reply = proxied.get("/ui/nothing", headers={"referer": f"{HOST}/tools/ui/users"})

    assert 'href="/tools/ui/users">Go back' in reply.text


def test_links_in_markdown_move_but_text_that_looks_like_one_does_not(proxied, api):
    sample = '<a href="/x"> <img src="/x">'
    body = f'[Notes](notes.md) ![ href="/x](a.svg)\n\n`{sample}`\n\n```\n{sample}\n```'
    files = {"SKILL.md": skill_md(body=body), "notes.md": "Notes.", "a.svg": "<svg/>"}
    publish(api, zip_of({f"greeter/{path}": text for path, text in files.items()}))

    page = proxied.get(SKILL).text

    assert f'href="/tools{SKILL}/files/notes.md?version=1"' in page
    assert f'src="/tools{SKILL}/images/a.svg?version=1"' in page
    assert html.unescape(page).count(sample) == 2
    assert "/tools/x" not in page


def test_the_api_knows_its_routes_under_the_sub_path(proxied, team):
    old_client = bearer(team.user("ann", {team.namespace("data"): "uploader"}))
    old_client["user-agent"] = "skillkit/0.1.0"

    assert proxied.get("/v1/me", headers=old_client).json()["roles"] == {"data": "publisher"}
    assert proxied.get("/anthropic/v1/skills").json()["type"] == "error"
    assert proxied.get("/openapi.json").json()["servers"] == [{"url": "/tools"}]
    assert 'route="/tools' not in proxied.get("/metrics").text


@pytest.mark.parametrize("strips", [True, False])
@pytest.mark.parametrize("prefix", ["/tools", "/git", "/ui", "/v1", "/tools/a.b"])
def test_a_sub_path_may_be_spelt_like_the_start_of_a_route(registry, team, api, prefix, strips):
    publish(api, skill_zip(), namespace=team.namespace("tools", public=True))
    index = "/tools/.well-known/agent-skills/index.json"

    with behind_proxy(registry, prefix, strips=strips) as client:
        [entry] = client.get(index).json()["skills"]
        paths = ["/", "/ui/sign-in", "/v1/namespaces/tools", urljoin(index, entry["url"])]
        assert [client.get(path).status_code for path in paths] == [200] * len(paths)
        assert "smart protocol" in client.get("/git/tools.git/info/refs").text


def test_a_prefix_that_is_not_a_plain_path_is_ignored(api):
    for prefix in [*BAD_PREFIXES, "/", b"/\xff"]:
        assert api.get("/ui", headers={"x-forwarded-prefix": prefix}).headers["location"] == "/"


def test_the_prefix_is_believed_whoever_the_proxy_speaks_for(api):
    headers = {"x-forwarded-prefix": "/tools/", "x-forwarded-for": "192.0.2.1"}

    assert api.get("/ui", headers=headers).headers["location"] == "/tools/"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "home"),
    [
        ({"SKILLKIT_TRUSTED_PROXIES": "192.0.2.0/24"}, "/"),
        ({"SKILLKIT_PUBLIC_URL": f"{HOST}/fixed/"}, "/fixed/"),
    ],
)
def test_the_prefix_yields_to_the_settings(tmp_path, env, home):
    headers = {"x-forwarded-prefix": "/tools", "x-forwarded-for": "192.0.2.1"}
    with running_registry(tmp_path, env=env) as server:
        assert httpx.get(f"{server.url}/ui", headers=headers).headers["location"] == home


def test_a_public_url_must_be_plain():
    paths = [each for each in BAD_PREFIXES if each.startswith("/")]
    for url in ["example.test/tools", "http://a:b@c", "http://[", *(HOST + each for each in paths)]:
        with pytest.raises(ConfigError, match="cannot be the URL of the registry"):
            subpath.of_public_url(url)
