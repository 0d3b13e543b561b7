"""Users, namespaces and tokens, made through a running registry's API."""

import httpx


def bearer(token):
    return {"authorization": f"Bearer {token}"} if token else {}


class Team:
    """Acts as the registry's admin. Use it in a `with`."""

    def __init__(self, registry):
        self.registry = registry
        # Plain HTTP needs no certificates, which are slow to load.
        self.http = httpx.Client(base_url=registry.url, timeout=30, verify=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()

    def send(self, token, method, path, **request):
        """The reply to a request with `token`; None sends no token."""
        headers = bearer(token) | request.pop("headers", {})
        return self.http.request(method, path, headers=headers, **request)

    def admin(self, method, path, **body):
        reply = self.send(self.registry.token, method, path, json=body or None)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def namespace(self, name, *, public=False, require_review=False):
        self.admin(
            "POST", "/v1/namespaces", name=name, public=public, require_review=require_review
        )
        return name

    def user(self, name, roles=None, *, admin=False):
        """Add a user with `roles` by namespace, and return a token that can do all they can."""
        self.admin("POST", "/v1/users", name=name, admin=admin)
        for namespace, role in (roles or {}).items():
            self.admin("PUT", f"/v1/namespaces/{namespace}/members/{name}", role=role)
        return self.token(name)["secret"]

    def token(self, user, *, role=None, name="test", **options):
        """With no `role`, it can do all that its user can."""
        roles = {}
        if role is None and (namespace := options.get("namespace")):
            members = self.admin("GET", f"/v1/namespaces/{namespace}/members")["data"]
            roles = {member["id"]: member["role"] for member in members}
        role = role or roles.get(user, "admin")
        return self.admin("POST", "/v1/tokens", user=user, role=role, name=name, **options)
