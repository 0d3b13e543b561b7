import asyncio
import socket
import ssl
import threading

import httpx
import pytest

from skillkit.sandbox.egress import NetworkRequest
from skillkit.sandbox.egress.authority import CertificateAuthority
from tests.support.upstream import Reply

pytestmark = pytest.mark.anyio
both_schemes = pytest.mark.parametrize("tls", [True, False], ids=["https", "http"])


@both_schemes
async def test_allowed_requests_share_one_lookup_and_are_each_logged(egress, upstreams, tls):
    api = upstreams.start("api.test", tls=tls)
    api.routes["/a"] = Reply(b"first")
    out = await egress(api.domain)
    assert (await out.client.get(f"{api.url}/a?key=private")).text == "first"
    assert (await out.client.head(f"{api.url}/a")).headers["Content-Length"] == "5"
    assert api.requests[0].path == "/a?key=private"
    assert api.requests[0].client_port == api.requests[1].client_port
    assert out.lookups == ["api.test"]
    assert out.log == [
        NetworkRequest(method, "api.test", api.port, "/a", True, "", 200)
        for method in ("GET", "HEAD")
    ]


@both_schemes
async def test_a_denial_says_why_and_makes_no_lookup(egress, upstreams, tls):
    api = upstreams.start("api.test", tls=tls)
    out = await egress("other.test")
    reply = await out.client.post(f"{api.url}/up", content=bytes(2_000_000))
    assert reply.status_code == 403
    assert f"--allow-domain {api.domain}" in reply.text
    assert reply.reason_phrase == reply.text.strip()
    assert [(r.method, r.path, r.allowed) for r in out.log] == [("POST", "/up", False)]
    assert api.requests == out.lookups == []


@pytest.mark.parametrize("allowed", ["api.test", "*.test", "*.test:{port}"])
async def test_loopback_is_denied_unless_named_with_its_port(egress, upstreams, allowed):
    api = upstreams.start("api.test")
    out = await egress(allowed.format(port=api.port))
    assert "loopback" in (await out.client.get(api.url)).text
    assert not out.log[0].allowed
    assert api.requests == []


async def test_an_address_can_be_allowed(egress, upstreams):
    api = upstreams.start("127.0.0.1")
    out = await egress(api.domain)
    assert (await out.client.get(api.url)).status_code == 200


async def test_an_untrusted_or_misnamed_certificate_gets_no_request(egress, upstreams):
    for server in (
        upstreams.start("api.test", authority=CertificateAuthority()),
        upstreams.start("b.test"),
    ):
        out = await egress(f"api.test:{server.port}")
        reply = await out.client.get(f"https://api.test:{server.port}/")
        assert reply.status_code == out.log[0].status == 502
        assert "certificate is not trusted" in reply.text
        assert server.requests == []


async def test_a_closed_port_is_explained(egress):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        domain = f"api.test:{unused.getsockname()[1]}"
        out = await egress(domain)
        assert "cannot connect" in (await out.client.get(f"https://{domain}")).text


@both_schemes
async def test_a_request_cannot_name_another_host(egress, upstreams, tls):
    api = upstreams.start("api.test", tls=tls)
    out = await egress(api.domain, "other.test")
    assert (await out.client.get(api.url, headers={"Host": "other.test"})).status_code == 403
    assert api.requests == []


async def test_a_tunnel_takes_no_whole_url(egress, upstreams):
    api = upstreams.start("api.test")
    out = await egress(api.domain, "other.test")
    reader, writer = await asyncio.open_connection("127.0.0.1", out.port)
    writer.write(f"CONNECT {api.domain} HTTP/1.1\r\nHost: {api.domain}\r\n\r\n".encode())
    await reader.readuntil(b"\r\n\r\n")
    await writer.start_tls(out.trust, server_hostname="api.test")
    writer.write(b"GET https://other.test/ HTTP/1.1\r\nHost: api.test\r\n\r\n")
    assert (await reader.read()).startswith(b"HTTP/1.1 403")
    writer.close()
    assert api.requests == []


@pytest.mark.parametrize(
    "head",
    [
        "\x16\x03\x01 not http",
        "GET / HTTP/1.1\r\nHost: {domain}",
        "GET ftp://{domain}/ HTTP/1.1\r\nHost: {domain}",
        "GET http://{domain}99/ HTTP/1.1\r\nHost: {domain}",
        "GET http://[oops/ HTTP/1.1\r\nHost: {domain}",
        "GET http://{domain}@other.test/ HTTP/1.1\r\nHost: {domain}",
        "CONNECT 0x7f000001:1 HTTP/1.1\r\nHost: {domain}",
        "TRACE http://{domain}/ HTTP/1.1\r\nHost: {domain}",
        "GET http://{domain}/ HTTP/1.1\r\nHost: {domain}\r\nUpgrade: websocket",
    ],
)
async def test_odd_requests_are_denied_and_logged(egress, upstreams, head):
    api = upstreams.start("api.test", tls=False)
    out = await egress(api.domain)
    assert (await out.raw(head.format(domain=api.domain) + "\r\n\r\n")).startswith(b"HTTP/1.1 403")
    assert [request.allowed for request in out.log] == [False]
    assert api.requests == []


async def test_one_length_and_no_hop_headers_are_passed_on(egress, upstreams):
    api = upstreams.start("api.test", tls=False)
    out = await egress(api.domain)
    await out.raw(
        f"POST {api.url} HTTP/1.1\r\nHost: {api.domain}\r\nConnection: close, X-Hop\r\n"
        "X-Hop: 1\r\nProxy-Authorization: x\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n"
        "\r\n3\r\nabc\r\n0\r\n\r\n"
    )
    assert api.requests[0].headers.keys() == ["Host", "Transfer-Encoding"]
    assert api.requests[0].body == b"abc"


async def test_a_client_that_expects_100_is_told_to_go_on(egress, upstreams):
    api = upstreams.start("api.test", tls=False)
    out = await egress(api.domain)
    reader, writer = await asyncio.open_connection("127.0.0.1", out.port)
    head = f"PUT {api.url} HTTP/1.1\r\nHost: {api.domain}\r\nExpect: 100-continue\r\n"
    writer.write(f"{head}Content-Length: 2\r\n\r\n".encode())
    assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 100")
    writer.write(b"hi")
    assert (await reader.readline()).startswith(b"HTTP/1.1 200")
    writer.close()


async def test_large_bodies_pass_unchanged(egress, upstreams):
    api = upstreams.start("api.test")
    api.routes["/"] = lambda request: Reply(request.body)
    out = await egress(api.domain)
    data = bytes(range(256)) * 20_000
    assert (await out.client.post(api.url, content=data)).content == data


async def test_a_client_that_refuses_the_certificate_is_logged(egress):
    out = await egress("api.test")
    trusts_nothing = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    async with httpx.AsyncClient(proxy=out.url, verify=trusts_nothing, trust_env=False) as client:
        with pytest.raises(httpx.ConnectError):
            await client.get("https://api.test:1/")
    await asyncio.gather(*out.handlers)
    assert [(r.method, r.allowed) for r in out.log] == [("CONNECT", False)]
    assert "SSL_CERT_FILE" in out.log[0].reason


async def test_a_client_that_leaves_ends_the_wait_for_a_slow_server(egress, upstreams):
    api = upstreams.start("api.test")
    arrived, finished = threading.Event(), threading.Event()

    def stall(_):
        arrived.set()
        finished.wait()
        return Reply()

    api.routes["/"] = stall
    out = await egress(api.domain)
    request = asyncio.create_task(out.client.get(api.url))
    await asyncio.to_thread(arrived.wait, 60)
    request.cancel()
    try:
        await asyncio.wait_for(asyncio.gather(*out.handlers), 20)
    finally:
        finished.set()
    assert [(r.allowed, r.status) for r in out.log] == [(True, None)]
