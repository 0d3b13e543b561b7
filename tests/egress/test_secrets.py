import base64
import gzip
import json
import threading
from urllib.parse import quote

import httpx
import pytest

from skillkit.sandbox.egress import Secret
from tests.support.upstream import Reply

pytestmark = pytest.mark.anyio

VALUE = 'k3y/with+odd&"chars"='


@pytest.fixture
def api(upstreams):
    return upstreams.start("api.test")


@pytest.fixture
async def out(egress, api):
    return await egress(secrets=[Secret("TOKEN", api.domain, VALUE)])


async def test_headers_and_the_url_get_the_value_but_the_body_does_not(out, api):
    token = out.placeholder
    reply = await out.client.post(
        f"{api.url}/bot{token}?key={token}", headers={"X-Key": f"Bearer {token}"}, content=token
    )
    [seen] = api.requests
    assert seen.headers["X-Key"] == f"Bearer {VALUE}"
    assert seen.path == "/bot{0}?key={0}".format(quote(VALUE, safe=""))
    assert seen.body == token.encode()
    assert reply.json()["headers"]["X-Key"] == f"Bearer {token}"
    assert reply.json()["path"] == f"/bot{token}?key={token}"
    assert "k3y" not in repr(out.log)


async def test_basic_credentials_are_encoded_again_both_ways(out, api):
    reply = await out.client.get(api.url, auth=("git", out.placeholder))
    real = base64.b64encode(f"git:{VALUE}".encode()).decode()
    assert api.requests[0].headers["Authorization"] == f"Basic {real}"
    assert reply.json()["headers"]["Authorization"] == reply.request.headers["Authorization"]


async def test_other_domains_and_plain_http_get_the_placeholder(egress, upstreams, api):
    other, plain = upstreams.start("other.test"), upstreams.start("api.test", tls=False)
    secrets = [Secret("TOKEN", api.domain, VALUE), Secret("TOKEN", plain.domain, VALUE)]
    out = await egress(other.domain, secrets=[*secrets, Secret("OTHER", other.domain, "second")])
    for server in (other, plain):
        url = f"{server.url}/{out.placeholder}"
        api.routes["/"] = Reply(status=302, headers={"Location": url})
        await out.client.get(api.url, headers={"X-Key": out.placeholder}, follow_redirects=True)
        assert api.requests[-1].headers["X-Key"] == VALUE
        assert server.requests[0].headers["X-Key"] == out.placeholder
        assert server.requests[0].path == f"/{out.placeholder}"


@pytest.mark.parametrize(
    "reply",
    [
        Reply(f"<{VALUE}>".encode()),
        Reply([bytes([byte]) for byte in f"<{VALUE}>".encode()]),
        Reply(b"<%s>" % json.dumps(VALUE)[1:-1].replace("/", r"\/").encode()),
        Reply(gzip.compress(f"<{VALUE}>".encode()), headers={"Content-Encoding": "gzip"}),
        Reply(
            gzip.compress(f"<{VALUE[:5]}".encode()) + gzip.compress(f"{VALUE[5:]}>".encode()),
            headers={"Content-Encoding": "gzip"},
        ),
    ],
    ids=["plain", "byte by byte", "json", "gzip", "two gzip members"],
)
async def test_a_reply_is_scrubbed_though_the_request_had_no_secret(out, api, reply):
    api.routes["/"] = reply
    assert (await out.client.get(api.url)).text == f"<{out.placeholder}>"
    assert api.requests[0].headers["Accept-Encoding"] == "identity"


@pytest.mark.parametrize("before", ["", "a", "ab"])
async def test_base64_in_a_header_is_scrubbed_at_any_offset(out, api, before):
    cookie = base64.b64encode(f"{before}{VALUE}.".encode()).decode()
    api.routes["/"] = Reply(headers={"Set-Cookie": cookie})
    scrubbed = (await out.client.get(api.url)).headers["Set-Cookie"]
    assert len(scrubbed.replace(out.placeholder, "")) < 10


async def test_a_reply_that_cannot_be_read_is_withheld(out, api):
    api.routes["/"] = Reply(b"opaque", headers={"Content-Encoding": "br"})
    assert "cannot be checked for secrets" in (await out.client.get(api.url)).text


async def test_a_cut_off_gzip_reply_is_not_passed_as_whole(out, api):
    api.routes["/"] = Reply(
        gzip.compress(bytes(500_000))[:-20], headers={"Content-Encoding": "gzip"}
    )
    with pytest.raises(httpx.TransportError):
        await out.client.get(api.url)


async def test_an_event_stream_is_not_held_back(out, api):
    received = threading.Event()

    def events():
        yield b"data: 1\n"
        yield b"data: 2\n" if received.wait(30) else b"late\n"

    api.routes["/"] = Reply(events())
    lines = []
    async with out.client.stream("GET", api.url) as reply:
        async for line in reply.aiter_lines():
            lines.append(line)
            received.set()
    assert lines == ["data: 1", "data: 2"]
