import asyncio
import ssl
from contextlib import AsyncExitStack

import httpx
import pytest

from skillkit.sandbox.egress import NetworkPolicy, Proxy
from tests.support.upstream import upstreams  # noqa: F401


class Egress:
    """A proxy on a loopback port, for which every name is 127.0.0.1, and a client of it."""

    def __init__(self, allowed, secrets):
        self.log, self.lookups, self.handlers = [], [], []
        self.answers = ["127.0.0.1"]
        policy = NetworkPolicy(allowed, secrets)
        self.proxy = Proxy(policy, report=self.log.append, resolver=self.resolve)
        self.placeholder = self.proxy.placeholders.get("TOKEN")
        self.trust = ssl.create_default_context(cadata=self.proxy.ca_bundle().decode())
        self.trust.verify_flags |= ssl.VERIFY_X509_STRICT

    async def resolve(self, name):
        self.lookups.append(name)
        return self.answers

    def accept(self, reader, writer):
        self.handlers.append(asyncio.create_task(self.proxy.serve(reader, writer)))

    async def __aenter__(self):
        self.server = await asyncio.start_server(self.accept, "127.0.0.1", 0)
        self.port = self.server.sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = httpx.AsyncClient(
            proxy=self.url, verify=self.trust, trust_env=False, timeout=60
        )
        return self

    async def __aexit__(self, *_):
        await self.client.aclose()
        self.server.close()
        # Every handler must end by itself, without an error, once its client has gone.
        await asyncio.wait_for(asyncio.gather(*self.handlers), 60)

    async def raw(self, request):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        writer.write(request.encode())
        reply = await reader.read()
        writer.close()
        return reply


@pytest.fixture
async def egress(upstreams):  # noqa: F811
    async with AsyncExitStack() as stack:

        async def start(*allowed, secrets=()):
            return await stack.enter_async_context(Egress(allowed, secrets))

        yield start
