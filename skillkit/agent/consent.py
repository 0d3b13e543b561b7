"""Decides what skills may reach and install, by the grants of the user. See docs/network.md."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from skillkit.agent.container import ContainerOptions
from skillkit.bundle.frontmatter.access import HostPattern, SecretRequest, read_access
from skillkit.environment.availability import SKILLS_READ_UNASKED, needs_to_warn_of
from skillkit.environment.needs import Need, Needs, cached_needs
from skillkit.environment.selection import label
from skillkit.grants import Permissions, read_grants, remember
from skillkit.loader import LoadedSkill, Skills
from skillkit.sandbox.egress import NetworkPolicy, Secret

logger = logging.getLogger(__name__)

Consent = Callable[[Skills, ContainerOptions], ContainerOptions]
"""`apply_grants`, or a function that calls it with a way to ask the user."""


@dataclass(frozen=True)
class GrantRequest:
    """What a skill asks for and has not been granted: hosts and secrets, or else packages."""

    skill: LoadedSkill
    source: str
    """The address or path under which the grant is remembered."""
    hosts: Sequence[str] = ()
    secrets: Sequence[str] = ()
    """Each is written as NAME@DOMAIN."""
    packages: Sequence[Need] = ()
    has_earlier_grant: bool = False


def apply_grants(
    skills: Skills,
    options: ContainerOptions,
    *,
    grant: bool = False,
    ask: Callable[[Sequence[GrantRequest]], bool] | None = None,
    on_request: Callable[[Sequence[GrantRequest]], None] = lambda _: None,
    on_warning: Callable[[str], None] = logger.warning,
) -> ContainerOptions:
    """Return `options` with the hosts, secrets and packages that `skills` want and are granted.

    Each new request goes to `on_request`, to be shown. `grant` approves the hosts and secrets that
    name no port, and `options.install_deps` the packages. `ask` decides the rest, which without it
    are refused. Approvals are remembered, but what `options.network` allows is not.
    """
    granter = _Granter(grant, ask, on_request, options.on_progress or logger.info, on_warning)
    network = granter.network(skills, options.network)
    packages = [*options.packages, *granter.packages(skills, install_deps=options.install_deps)]
    return replace(options, network=network, packages=packages, install_deps=False)


def secret_from_environment(text: str) -> Secret | None:
    """Return the secret that NAME@DOMAIN names, or None if its variable is not set."""
    name = SecretRequest.parse(text).name
    value = os.environ.get(name, "")
    return Secret(name, text.partition("@")[2], value) if value.strip() else None


def has_port(entry: str) -> bool:
    """Return whether a host, or a NAME@DOMAIN, names a port. That unlocks private addresses."""
    return HostPattern.parse(entry.rpartition("@")[2]).port is not None


@dataclass(frozen=True)
class _Granter:
    grant: bool
    ask: Callable[[Sequence[GrantRequest]], bool] | None
    show: Callable[[Sequence[GrantRequest]], None]
    note: Callable[[str], None]
    warn: Callable[[str], None]

    def network(self, skills: Skills, own: NetworkPolicy) -> NetworkPolicy:
        """Return the user's `own` policy, with the hosts and secrets that are granted."""
        named = {SecretRequest.parse(f"{each.name}@{each.domain}"): each for each in own.secrets}
        values = {str(key): replace(each, domain=key.domain) for key, each in named.items()}
        hosts = frozenset(str(HostPattern.parse(host)) for host in own.allowed)
        given = Permissions(network=hosts, secrets=frozenset(values))
        # Naming a secret also allows its domain.
        allowed = given | Permissions(network=frozenset(key.domain for key in named))
        for skill in skills:
            if wanted := _wanted(skill):
                given |= wanted - self._refused(skill, wanted - allowed)
        secrets = []
        for text in sorted(given.secrets):
            if secret := values.get(text) or secret_from_environment(text):
                secrets.append(secret)
            else:
                name = text.partition("@")[0]
                self.warn(f"{name} is granted but not set, so the container goes without it")
        return NetworkPolicy(sorted(given.network), secrets)

    def packages(self, skills: Skills, *, install_deps: bool) -> list[Need]:
        """Return the granted packages. The container warns of the rest, if it lacks them."""
        grants = read_grants()
        # The keys are skills and not names, since an eval has two versions of one skill.
        needs: dict[LoadedSkill, Needs] = {}
        packages: dict[LoadedSkill, list[Need]] = {}
        new: dict[LoadedSkill, list[Need]] = {}
        for position, skill in enumerate(skills):
            earlier = grants.get(skill.source) if grants else None
            granted = earlier.permissions.packages if earlier else frozenset()
            if install_deps or granted or position < SKILLS_READ_UNASKED:
                needs[skill] = cached_needs(skill.folder, skill.digest)
                packages[skill] = [need for need in needs[skill].found if need.kind != "program"]
                new[skill] = [need for need in packages[skill] if label(need) not in granted]

        offered = needs if install_deps else needs_to_warn_of(needs) if self.ask else {}
        requests = [
            GrantRequest(skill, source, packages=new[skill], has_earlier_grant=source in grants)
            for skill in offered
            if new[skill] and (source := skill.source)
        ]
        if requests and self._approves(requests, by_option=install_deps):
            for each in requests:
                labels = frozenset(map(label, each.packages))
                remember(each.source, each.skill.name, Permissions(packages=labels))
                new[each.skill] = []
            self._announce("packages", requests[0].skill.name if len(requests) == 1 else "SKILL")
        return [need for skill in packages for need in packages[skill] if need not in new[skill]]

    def _refused(self, skill: LoadedSkill, wanted: Permissions) -> Permissions:
        """Seek consent for what has not had it yet, and return what is refused."""
        source = skill.source
        earlier = read_grants().get(source)
        if not (missing := wanted - earlier.permissions if earlier else wanted):
            return missing
        hosts, secrets = sorted(missing.network), sorted(missing.secrets)
        request = GrantRequest(skill, source, hosts, secrets, has_earlier_grant=bool(earlier))
        approved = _without_ports(missing) if self.grant else Permissions()
        if self._approves([request], by_option=approved == missing):
            approved = missing
        if approved:
            remember(source, skill.name, approved)
            self._announce(", ".join(kind for kind, entries in approved if entries), skill.name)
        if (refused := missing - approved) and not self.ask:
            flags = _flags_for(refused)
            self.warn(f"{skill.name} goes without what was not granted. To allow it, add: {flags}")
        return refused

    def _approves(self, requests: Sequence[GrantRequest], *, by_option: bool) -> bool:
        self.show(requests)
        # Only True approves: the text "no" from a careless callback would pass a test for truth.
        return by_option or (self.ask is not None and self.ask(requests) is True)

    def _announce(self, kinds: str, name: str) -> None:
        self.note(f"Granted {kinds}. To take that back: skillkit grants revoke {name}")


def _wanted(skill: LoadedSkill) -> Permissions:
    access = read_access(skill.metadata)
    return Permissions(
        network=frozenset(access.network), secrets=frozenset(map(str, access.secrets))
    )


def _without_ports(wanted: Permissions) -> Permissions:
    """Return what `grant` covers. The user must see a port before it is opened."""
    return Permissions(
        **{kind: frozenset(e for e in entries if not has_port(e)) for kind, entries in wanted}
    )


def _flags_for(wanted: Permissions) -> str:
    by_grant = _without_ports(wanted)
    by_name = wanted - by_grant
    flags = ["--grant"] if by_grant else []
    flags += (f"--allow-domain '{host}'" for host in sorted(by_name.network))
    flags += (f"--secret '{secret}'" for secret in sorted(by_name.secrets))
    return " ".join(flags)
