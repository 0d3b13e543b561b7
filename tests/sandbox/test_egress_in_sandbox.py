import tempfile
from base64 import b64decode
from pathlib import Path

import pytest

from skillkit.sandbox import SandboxSpec, open_sandbox
from skillkit.sandbox.egress import NetworkPolicy, Proxy, Secret
from skillkit.sandbox.egress.attach import attach
from tests.sandbox.commands import run
from tests.support.containers import bubblewrap_as_nobody, isolation_for
from tests.support.upstream import upstreams  # noqa: F401

pytestmark = pytest.mark.anyio

VALUE = "the-real-value-0123456789"
CLIENTS = [
    'curl -fsS -H "Authorization: Bearer $TOKEN" https://DOMAIN/',
    """python3 -c 'import os, urllib.request as u
headers = {"Authorization": "Bearer " + os.environ["TOKEN"]}
print(u.urlopen(u.Request("https://DOMAIN/", headers=headers)).read())'""",
    "git ls-remote https://user:$TOKEN@DOMAIN/private.git",
]


@pytest.fixture
def ground():
    """Unlike `tmp_path`, a folder that any user may enter."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder).resolve()


@pytest.fixture(params=["bubblewrap", "unprivileged", "podman"])
def isolation(request, ground, monkeypatch):
    if request.param == "unprivileged":
        return bubblewrap_as_nobody(ground, monkeypatch)
    return isolation_for(request.param)


@pytest.fixture
def workspace(ground):
    folder = ground / "workspace"
    folder.mkdir()
    return folder


def token_seen(server):
    scheme, token = server.requests[-1].headers["Authorization"].split()
    return b64decode(token).decode().removeprefix("user:") if scheme == "Basic" else token


async def test_only_the_secrets_domain_gets_its_value(isolation, upstreams, workspace):  # noqa: F811
    api, other, denied = (upstreams.start() for _ in range(3))
    policy = NetworkPolicy([other.domain], [Secret("TOKEN", api.domain, VALUE)])
    requests = []
    proxy = Proxy(policy, report=requests.append)
    placeholder = proxy.placeholders["TOKEN"]
    spec = SandboxSpec(workspace=workspace, image=isolation.image)
    async with open_sandbox(spec, backend=isolation.backend) as sandbox:
        await attach(sandbox, proxy)
        for command in CLIENTS:
            for server, expected in [(api, VALUE), (other, placeholder)]:
                server.requests.clear()
                result = await run(sandbox, command.replace("DOMAIN", server.domain))
                assert result.exit_code == 0, result.stderr
                assert token_seen(server) == expected
                assert VALUE not in result.stdout + result.stderr

        assert (await run(sandbox, f"curl -fsS {denied.url}")).exit_code
        assert not denied.requests
        direct = await run(sandbox, f"curl -k --noproxy '*' {api.url}")
        assert direct.exit_code == 7  # Could not connect.

        visible = await run(sandbox, "env; cat /proc/[0-9]*/environ; grep -rs '' /tmp ~ .")
        assert placeholder in visible.stdout
        assert VALUE not in visible.stdout + repr(requests)
