"""A real OpenID provider on loopback, and a script that signs in as a browser would.

As some real providers do, it gives groups only at its userinfo endpoint, rotates refresh tokens,
and ends a sign-in whose refresh token is used twice.
"""

import functools
import html
import os
import re
import ssl
import subprocess
from pathlib import Path

import httpx

from skillkit.wire.logins import challenge_for
from tests.support import needs, npm
from tests.support.servers import Server

PACKAGE = "oidc-provider@9.16.1"
CLIENT_SECRET = "only+for/tests:~"


class OpenIdProvider(Server):
    def __init__(self, issuer=None):
        """`issuer` is its public address, if it is behind a proxy."""
        self.node = needs.program("node")
        self.modules = npm.installed(PACKAGE) / "node_modules"
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        self.issuer = issuer or self.url
        self.env = {
            "SKILLKIT_OIDC_ISSUER": self.issuer,
            "SKILLKIT_OIDC_CLIENT_ID": "registry",
            "SKILLKIT_OIDC_CLIENT_SECRET": CLIENT_SECRET,
        }

    def spawn(self, **streams):
        script = Path(__file__).with_suffix(".cjs")
        command = [self.node, script, str(self.port), self.issuer, CLIENT_SECRET]
        env = {"NODE_PATH": str(self.modules), "PATH": os.environ["PATH"]}
        return subprocess.Popen(command, env=env, **streams)

    def answers(self):
        try:
            return bool(self.control())
        except httpx.TransportError:
            return False

    def control(self, **state):
        """Change the `state` of openid.cjs, and return its counts."""
        with _client() as http:
            return http.post(f"{self.url}/control", json=state).json()

    def register(self, *registries):
        self.control(redirectUris=[f"{url}/ui/sso/callback" for url in registries])

    def set_account(self, subject, **claims):
        self.control(accounts={subject: claims})

    def remove_account(self, subject):
        self.control(accounts={subject: None})


class ScriptedBrowser:
    """Keeps cookies and follows redirects, and gives `account` when the provider asks for one."""

    def __init__(self, registry, account):
        self.registry, self.account = registry, account
        self.http = _client(base_url=registry, follow_redirects=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()

    def open(self, url):
        page = self.http.get(url)
        if page.url.path.startswith("/interaction/"):
            return self.http.post(page.url, data={"account": self.account})
        return page

    def submit(self, page, action, **fields):
        """Send the page's form that goes to `action`, with its hidden fields."""
        form = re.search(rf'(?s)<form method="post" action="{action}".*?</form>', page.text)
        assert form, page.text
        hidden = re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', form[0])
        data = {name: html.unescape(value) for name, value in hidden}
        return self.http.post(action, data=data | fields)

    def decide(self, url, *, approved=True):
        """Approve or deny the login at `url`, and go wherever the page then leads."""
        page = self.submit(self.open(url), "/ui/login", **({"approved": "on"} if approved else {}))
        onward = page.headers.get("refresh", "").partition("url=")[2]
        return self.http.get(onward) if onward else page

    def start_login(self, verifier, **request):
        request |= {"challenge": challenge_for(verifier), "machine": "laptop"}
        started = self.http.post("/v1/logins", json=request).raise_for_status()
        return started.json()["verification_uri_complete"]

    def log_in(self):
        """Do all that `skillkit login --no-browser` and its user do, and return the token."""
        verifier = os.urandom(32).hex()
        self.decide(self.start_login(verifier))
        reply = self.http.post("/v1/logins/token", json={"verifier": verifier})
        return reply.json()["token"]["secret"]


def _client(**options):
    return httpx.Client(trust_env=False, verify=_tls_context(), timeout=60, **options)


@functools.cache
def _tls_context():
    return ssl.create_default_context()  # Making one for each client is slow.
