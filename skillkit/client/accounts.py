"""A registry's users, tokens and namespaces."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar
from urllib.parse import quote

from skillkit import wire
from skillkit.client.registry import RegistryClient, connect
from skillkit.client.replies import NoSignOnError, UnsupportedError
from skillkit.errors import RegistryError
from skillkit.wire.accounts import Profile, TokenKind
from skillkit.wire.logins import Link
from skillkit.wire.namespaces import GROUP_PREFIX

Reply = TypeVar("Reply", bound=wire.Wire)


class Accounts:
    """In every method, None leaves a setting as it is, or at the registry's default."""

    def __init__(self, client: RegistryClient) -> None:
        self._client = client
        self.url = client.url

    def users(self, *, group: str | None = None) -> list[wire.User]:
        return list(self._client.pages(wire.Page[wire.User], "/v1/users", group=group))

    def profile(self, name: str | None = None) -> Profile:
        """Return what the registry knows of the user `name`, or of the caller."""
        if name is None:
            name = self._client.call(wire.Identity, "GET", "/v1/me").user
        return self._client.call(Profile, "GET", _path("users", name))

    def add_user(self, name: str, *, admin: bool = False) -> wire.User:
        return self._post(wire.User, _path("users"), name=name, admin=admin)

    def update_user(
        self, name: str, *, admin: bool | None = None, disabled: bool | None = None
    ) -> wire.User:
        return self._post(wire.User, _path("users", name), admin=admin, disabled=disabled)

    def link_user(self, name: str, subject: str) -> Link:
        path = _path("users", name, "link")
        try:
            return self._client.call(Link, "PUT", path, json={"subject": subject})
        except UnsupportedError as error:
            raise NoSignOnError(self.url) from error

    def unlink_user(self, name: str) -> Link:
        return self._client.call(Link, "DELETE", _path("users", name, "link"))

    def tokens(
        self, user: str | None = None, *, active: bool = False, kind: TokenKind | None = None
    ) -> list[wire.Token]:
        """Return tokens, newest first. With `active`, expired and revoked ones are left out."""
        filters = {"active": "true" if active else None, "kind": kind}
        filters["user"] = None if user is None else _name(user)
        return list(self._client.pages(wire.Page[wire.Token], "/v1/tokens", **filters))

    def create_token(
        self,
        name: str,
        *,
        role: wire.Role,
        namespace: str | None = None,
        expires_in: int | None = None,
        user: str | None = None,
    ) -> wire.NewToken:
        return self._post(
            wire.NewToken,
            _path("tokens"),
            name=name,
            role=role,
            namespace=namespace,
            expires_in=expires_in,
            user=user,
        )

    def revoke_token(self, token_id: str) -> wire.Token:
        if not token_id.startswith("token_"):  # It may be the secret, and proxies log paths.
            raise RegistryError(
                "give the token's ID, which starts with token_, not its name or secret",
                hint="`skillkit token list` shows the IDs.",
            )
        return self._client.call(wire.Token, "DELETE", _path("tokens", token_id))

    def namespaces(self) -> list[wire.Namespace]:
        return list(self._client.pages(wire.Page[wire.Namespace], "/v1/namespaces"))

    def namespace(self, name: str) -> wire.Namespace:
        return self._client.call(wire.Namespace, "GET", _path("namespaces", name))

    def create_namespace(
        self,
        name: str,
        *,
        public: bool | None = None,
        require_review: bool | None = None,
        require_eval: bool | None = None,
        report_use: bool | None = None,
        members: dict[str, wire.Role] | None = None,
        **gate: object,
    ) -> wire.Namespace:
        path = _path("namespaces")
        return self._post(
            wire.Namespace,
            path,
            name=name,
            members=members or None,
            public=public,
            require_review=require_review,
            require_eval=require_eval,
            report_use=report_use,
            **self._gate_settings(gate),
        )

    def update_namespace(
        self,
        name: str,
        *,
        public: bool | None = None,
        require_review: bool | None = None,
        require_eval: bool | None = None,
        report_use: bool | None = None,
        **gate: object,
    ) -> wire.Namespace:
        path = _path("namespaces", name)
        return self._post(
            wire.Namespace,
            path,
            public=public,
            require_review=require_review,
            require_eval=require_eval,
            report_use=report_use,
            **self._gate_settings(gate),
        )

    def members(self, namespace: str) -> list[wire.Member]:
        path = _path("namespaces", namespace, "members")
        return list(self._client.pages(wire.Page[wire.Member], path))

    def set_member(self, namespace: str, user: str, role: wire.Role) -> wire.Member:
        path = _member_path(namespace, user)
        return self._client.call(wire.Member, "PUT", path, json={"role": role})

    def remove_member(self, namespace: str, user: str) -> wire.Member:
        path = _member_path(namespace, user)
        return self._client.call(wire.Member, "DELETE", path)

    def _gate_settings(self, settings: dict[str, object]) -> dict[str, object]:
        """Return settings of `wire.EvalGate`, unless the registry is too old to enforce them."""
        given = any(value is not None for value in settings.values())
        if given and not self._client.supports("eval-gates"):
            raise UnsupportedError(self._client.url, "eval gates")
        return settings

    def _post(self, shape: type[Reply], path: str, **fields: object) -> Reply:
        given = {key: value for key, value in fields.items() if value is not None}
        for key, value in given.items():
            if isinstance(value, str) and not value.isprintable():
                raise RegistryError(
                    f"the {key} {value!r} has a character that cannot be shown",
                    hint="Type it again, on one line.",
                )
        return self._client.call(shape, "POST", path, json=given)


@contextmanager
def open_accounts(registry: str | None = None) -> Iterator[Accounts]:
    with connect(registry) as client:
        yield Accounts(client)


def _path(*names: str) -> str:
    return "/".join(["/v1", *map(_name, names)])


def _member_path(namespace: str, member: str) -> str:
    is_group = member.startswith(GROUP_PREFIX) and member.isprintable()
    last = quote(member, safe="") if is_group else _name(member)
    return f"{_path('namespaces', namespace, 'members')}/{last}"


def _name(text: str) -> str:
    """Refuse a name whose slash, `?` or `..` would lead to another route."""
    if not re.fullmatch(r"\w[\w.@+-]*", text, re.ASCII):
        raise RegistryError(
            f"{text!r} is not a name that a registry can have",
            hint="The `list` commands show the names.",
        )
    return text
