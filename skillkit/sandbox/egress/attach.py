"""Make a proxy the way out of a running sandbox."""

import shlex

from skillkit.errors import SandboxError
from skillkit.sandbox.capture import capture
from skillkit.sandbox.egress.policy import NetworkPolicy
from skillkit.sandbox.egress.proxy import Proxy
from skillkit.sandbox.interface import Sandbox

PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
CA_VARIABLES = (
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
)
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


async def attach(sandbox: Sandbox, proxy: Proxy) -> None:
    """Commands that start after this use the proxy, trust it, and see the placeholders."""
    bundle = await _store(sandbox, proxy.ca_bundle())
    port = await sandbox.listen(proxy.serve)
    sandbox.set_environment(
        {
            **proxy.placeholders,
            **dict.fromkeys(PROXY_VARIABLES, f"http://127.0.0.1:{port}"),
            **dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(_kept_inside(proxy.policy))),
            **dict.fromkeys(CA_VARIABLES, bundle),
            "NODE_USE_ENV_PROXY": "1",
        }
    )


def _kept_inside(policy: NetworkPolicy) -> list[str]:
    """A loopback name means the container itself, unless the user allowed it on the host."""
    patterns = [*policy.allowed, *(secret.domain for secret in policy.secrets)]
    named = {pattern.rpartition(":")[0].strip("[]").lower() for pattern in patterns}
    return [name for name in LOOPBACK_NAMES if name not in named]


async def _store(sandbox: Sandbox, certificate: bytes) -> str:
    path = sandbox.locate("/tmp/skillkit-ca.pem")
    stored = await capture(sandbox, f"cat > {shlex.quote(path)}", limit=0, stdin=[certificate])
    if stored.exit_code != 0:
        raise SandboxError(
            f"cannot write the proxy's certificate to {path} in the sandbox",
            hint="The image needs `cat` and a writable /tmp, and --max-file-size at least 4k.",
        )
    return path
