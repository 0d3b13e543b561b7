"""Every route, the least rank that it serves, and a request that succeeds at that rank.

Paths are filled in from `World.names`, so they lead into the private namespace `vault`.
"""

import io
from dataclasses import dataclass, field

from skillkit.bundle import read_zip
from tests.registry.uploads import made_up_evaluation, skill_zip, zip_of
from tests.support.signing import simulated_hardware_signature
from tests.support.skills import skill_md


@dataclass(frozen=True)
class Row:
    method: str
    route: str
    least: str
    request: dict = field(default_factory=dict)
    names: dict = field(default_factory=dict)
    public: bool = False
    """Whether anyone is served, once the namespace is public."""

    def __str__(self):
        return f"{self.method} {self.route} {self.names or ''} {self.request.get('params', '')}"


def row(route, least, *, names=None, public=False, **request):
    return Row(*route.split(), least, request, names or {}, public)


def read(route, **options):
    return row(route, "reader", public=True, **options)


def upload(name):
    return {"files": ("skill.zip", skill_zip(name))}


def dossier(number):
    text = skill_md("dossier", description=f"Classified, part {number}.")
    return zip_of({"dossier/SKILL.md": text, "dossier/logo.svg": "<svg/>"})


FIRST_VERSION = dossier(1)


def signature_of_first_version():
    bundle = read_zip(io.BytesIO(FIRST_VERSION))
    _, signature = simulated_hardware_signature("vault/dossier", bundle.digest)
    return {"signature": signature}


SKILL = "/v1/skills/{skill_id}"
VERSION = f"{SKILL}/versions/{{number}}"
NAMESPACE = "/v1/namespaces/{namespace}"
MIRROR = "/v1/mirrors/{mirror_id}"
COLLECTION = "/v1/collections/{namespace}/{name}"
THEIR_SKILL = "/anthropic/v1/skills/{skill_id}"
WELL_KNOWN = "/{namespace}/.well-known/agent-skills"
PAGE = "/ui/skills/{namespace}/{name}"
DECIDE = f"POST {PAGE}/versions/{{number}}/{{action}}"

IN_VAULT = {"namespace": "vault"}
WORKSPACE = {"anthropic-workspace-id": "vault"}
PENDING = {"number": "3"}
REASON = {"reason": "broken"}
KIT = {"name": "kit"}
MIRRORED = {"repository": "https://git.example/dossiers"} | IN_VAULT
TRUSTED = {"issuer": "https://ci.example", "audience": "vault", "claims": {"sub": ["job"]}}
WEBHOOK = {"url": "http://127.0.0.1:1", "allow_private": True} | IN_VAULT
VAULT_PAGE = {"name": "vault"}

ROWS = [
    row("GET /healthz", "anyone"),
    row("GET /readyz", "anyone"),
    row("GET /metrics", "anyone"),
    row("GET /openapi.json", "anyone"),
    row("HEAD /openapi.json", "anyone"),
    # Git
    read("GET /git/{namespace}.git/info/refs", params={"service": "git-upload-pack"}),
    read(
        "POST /git/{namespace}.git/{service}", names={"service": "git-upload-pack"}, content="0000"
    ),
    # Skills
    row("GET /v1/skills", "user"),
    row("GET /v1/skills", "user", params=IN_VAULT, public=True),
    row("GET /v1/search", "user", params={"q": "classified"}),
    row("GET /v1/search", "user", params={"q": "classified"} | IN_VAULT, public=True),
    row("POST /v1/resolve", "user", json={"refs": ["vault/dossier"]}, public=True),
    read(f"GET {SKILL}"),
    read(f"GET {SKILL}/content"),
    read(f"GET {SKILL}/versions"),
    read(f"GET {VERSION}"),
    read(f"GET {VERSION}/content"),
    read(f"GET {VERSION}/inspect"),
    read("GET /v1/blobs/{digest}"),
    row("POST /v1/publish", "uploader", files=upload("dossier"), data=IN_VAULT),
    row("POST /v1/skills", "uploader", files=upload("novel"), data=IN_VAULT),
    row(f"POST {SKILL}", "publisher", json={"default_version": "1"}),
    row(f"POST {SKILL}/versions", "uploader", files=upload("dossier")),
    row(f"DELETE {SKILL}", "publisher"),
    row(f"DELETE {VERSION}", "publisher"),
    # Life cycle
    row(f"GET {VERSION}", "uploader", names=PENDING),
    row(f"GET {VERSION}/inspect", "publisher", names=PENDING),
    row(f"POST {VERSION}/approve", "publisher", names=PENDING),
    row(f"POST {VERSION}/reject", "publisher", names=PENDING),
    row(f"PUT {VERSION}/yank", "publisher", json=REASON),
    row(f"DELETE {VERSION}/yank", "publisher"),
    row(f"PUT {VERSION}/quarantine", "admin", json=REASON),
    row(f"DELETE {VERSION}/quarantine", "admin"),
    read(f"GET {VERSION}/signatures"),
    row(f"GET {VERSION}/signatures", "uploader", names=PENDING),
    row(f"POST {VERSION}/signatures", "publisher", json=signature_of_first_version()),
    read(f"GET {VERSION}/evaluations"),
    row(f"GET {VERSION}/evaluations", "uploader", names=PENDING),
    row(f"POST {VERSION}/evaluations", "publisher", json=made_up_evaluation(FIRST_VERSION)),
    read(f"GET {VERSION}/predecessors"),
    row(f"GET {VERSION}/predecessors", "uploader", names=PENDING),
    read(f"GET {VERSION}/republication"),
    row(f"PUT {SKILL}/deprecation", "publisher", json=REASON),
    row(f"DELETE {SKILL}/deprecation", "publisher"),
    row(
        "POST /v1/overlaps",
        "user",
        json={"skills": [{"namespace": "x", "name": "y", "description": "Z."}]},
    ),
    row("GET /v1/reviews", "user"),
    row("POST /v1/reviews", "user", json={"verdict": "approve", "versions": ["skillver_0"]}),
    row("GET /v1/audit", "user"),
    row("GET /v1/audit", "admin", params=IN_VAULT),
    # Mirrors and collections
    row("GET /v1/webhooks", "user"),
    row("GET /v1/webhooks", "admin", params=IN_VAULT),
    row("POST /v1/webhooks", "root", json=WEBHOOK),
    row("DELETE /v1/webhooks/{webhook_id}", "admin"),
    row("POST /v1/webhooks/{webhook_id}/test", "admin"),
    row("GET /v1/webhooks/{webhook_id}/deliveries", "admin"),
    row("GET /v1/webhooks/{webhook_id}/deliveries/{delivery_id}", "admin"),
    row("POST /v1/webhooks/{webhook_id}/deliveries/{delivery_id}/resend", "admin"),
    row("GET /v1/mirrors", "user"),
    row("PUT /v1/mirrors", "publisher", json=MIRRORED | {"exclude": ["draft-*"]}),
    row(f"DELETE {MIRROR}", "publisher"),
    row(f"POST {MIRROR}/sync", "publisher", json={"commit": "abcdef0"}),
    row(f"GET {MIRROR}/versions", "publisher"),
    row("GET /v1/collections", "user"),
    row("GET /v1/collections", "user", params=IN_VAULT, public=True),
    row("POST /v1/collections", "publisher", json={"name": "novel"} | IN_VAULT),
    read(f"GET {COLLECTION}", names=KIT),
    row(f"POST {COLLECTION}", "publisher", names=KIT, json={"description": "Changed."}),
    row(f"DELETE {COLLECTION}", "publisher", names=KIT),
    # Usage
    row("GET /v1/usage", "user"),
    read("GET /v1/usage", params=IN_VAULT),
    row("POST /v1/usage", "user", json={"refs": ["vault/dossier@1"], "way": "hook"}),
    read("GET /v1/usage/{namespace}/{name}"),
    row("GET /v1/usage/{namespace}/{name}", "uploader", params={"version": "3"}),
    read("GET /v1/usage/{namespace}/{name}/fetchers"),
    row("GET /ui/usage", "user"),
    read("GET /ui/usage", params=IN_VAULT),
    read(f"GET {PAGE}/usage"),
    # Accounts
    row("GET /v1/me", "user"),
    row("GET /v1/login", "user"),
    row("DELETE /v1/users/{user}/link", "root", names={"user": "linked"}),
    row("GET /v1/users", "root"),
    row("GET /v1/users/{user}", "root"),
    row("POST /v1/users", "root", json={"name": "newcomer"}),
    row("POST /v1/users/{user}", "root", json={"admin": True}),
    row("GET /v1/tokens", "user"),
    row("GET /v1/tokens", "root", params={"user": "author"}),
    row("POST /v1/tokens", "publisher", json={"name": "ci", "role": "publisher"} | IN_VAULT),
    row("POST /v1/tokens", "root", json={"name": "ci", "user": "author"}),
    row("DELETE /v1/tokens/{token_id}", "root"),
    row("GET /v1/namespaces", "user"),
    row("POST /v1/namespaces", "root", json={"name": "annex"}),
    read(f"GET {NAMESPACE}"),
    row(f"POST {NAMESPACE}", "admin", json={"require_review": True}),
    row(f"GET {NAMESPACE}/members", "reader"),
    row(f"PUT {NAMESPACE}/members/{{user:path}}", "admin", json={"role": "admin"}),
    row(f"DELETE {NAMESPACE}/members/{{user:path}}", "admin"),
    row(f"GET {NAMESPACE}/trust", "admin"),
    row(f"POST {NAMESPACE}/trust", "admin", json=TRUSTED | {"audience": "other"}),
    row(f"DELETE {NAMESPACE}/trust/{{rule_id}}", "admin"),
    # Other people's clients
    row("GET /anthropic/v1/skills", "user"),
    read("GET /anthropic/v1/skills", headers=WORKSPACE),
    read(f"GET {THEIR_SKILL}"),
    read(f"GET {THEIR_SKILL}/versions"),
    read(f"GET {THEIR_SKILL}/versions/{{version}}"),
    read(f"GET {THEIR_SKILL}/versions/{{version}}/content"),
    row("POST /anthropic/v1/skills", "uploader", files=upload("novel"), headers=WORKSPACE),
    row(f"POST {THEIR_SKILL}/versions", "uploader", files=upload("dossier")),
    row(f"DELETE {THEIR_SKILL}", "publisher"),
    row(f"DELETE {THEIR_SKILL}/versions/{{version}}", "publisher"),
    read(f"GET {WELL_KNOWN}/index.json"),
    read(f"HEAD {WELL_KNOWN}/index.json"),
    read(f"GET {WELL_KNOWN}/{{name}}/{{number}}.zip"),
    read(f"HEAD {WELL_KNOWN}/{{name}}/{{number}}.zip"),
    # Pages
    row("GET /ui/static/{name}", "anyone", names={"name": "style.css"}),
    row("GET /ui/sign-in", "anyone"),
    row("POST /ui/sign-in", "anyone", data={"token": "{secret}"}),
    row("POST /ui/sign-out", "anyone"),
    row("GET /", "user", public=True),
    row("GET /", "anyone", params={"q": "part"}),
    read(f"GET {PAGE}"),
    read(f"GET {PAGE}/files"),
    read(f"GET {PAGE}/files/{{path:path}}"),
    read(f"GET {PAGE}/raw/{{path:path}}"),
    read(f"GET {PAGE}/images/{{path:path}}", names={"path": "logo.svg"}),
    read(f"GET {PAGE}/download"),
    read(f"GET {PAGE}/versions"),
    read(f"GET {PAGE}/diff"),
    row(f"GET {PAGE}", "uploader", params={"version": "3"}),
    row(f"GET {PAGE}/diff", "publisher", params={"base": "3"}),
    row(DECIDE, "publisher", names={"action": "approve"} | PENDING),
    row(DECIDE, "publisher", names={"action": "reject"} | PENDING),
    row(DECIDE, "publisher", names={"action": "promote"}),
    row(DECIDE, "publisher", names={"action": "yank"}, data=REASON),
    row(DECIDE, "publisher", names={"action": "restore"}),
    row(DECIDE, "admin", names={"action": "quarantine"}, data=REASON),
    row(DECIDE, "admin", names={"action": "release"}),
    row("GET /ui/review", "user"),
    row("POST /ui/review", "user", data={"action": "approve-shown", "shown": "skillver_0"}),
    row("GET /ui/collections", "user", public=True),
    read("GET /ui/collections/{namespace}/{name}", names=KIT),
    row("GET /ui/audit", "user"),
    row("GET /ui/audit", "admin", params=IN_VAULT),
    row("GET /ui/namespaces", "user"),
    row("POST /ui/namespaces", "root", data={"name": "annex"}),
    read("GET /ui/namespaces/{name}", names=VAULT_PAGE),
    row("POST /ui/namespaces/{name}", "admin", names=VAULT_PAGE, data={"require_review": "on"}),
    row("POST /ui/namespaces/{name}/eval-gate", "admin", names=VAULT_PAGE, data={"trials": "9"}),
    row(
        "POST /ui/namespaces/{name}/members",
        "admin",
        names=VAULT_PAGE,
        data={"user": "author", "role": "admin"},
    ),
    row(
        "POST /ui/namespaces/{name}/members/remove",
        "admin",
        names=VAULT_PAGE,
        data={"user": "author"},
    ),
    row("GET /ui/tokens", "user"),
    row("GET /ui/tokens", "root", params={"user": "author"}),
    row("POST /ui/tokens", "publisher", data={"name": "ci", "role": "publisher"} | IN_VAULT),
    row("POST /ui/tokens/{token_id}/revoke", "root"),
    row("GET /ui/users", "root"),
    row("GET /ui/users/{name}", "root", names={"name": "author"}),
    row("POST /ui/users", "root", data={"name": "newcomer"}),
    row("POST /ui/users/{name}", "root", names={"name": "author"}, data={"admin": "true"}),
]
