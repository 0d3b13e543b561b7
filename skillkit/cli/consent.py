"""Settles what a run may reach and install: the user's flags, their grants and their answers."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import click

from skillkit.bundle.frontmatter.access import HostPattern, SecretRequest, read_access
from skillkit.cli import output
from skillkit.client.git.ref import GitRef
from skillkit.config import user_path
from skillkit.environment.availability import SKILLS_READ_UNASKED, worth_raising
from skillkit.environment.needs import Need, Needs, cached_needs
from skillkit.environment.selection import label
from skillkit.errors import ConfigError
from skillkit.grants import Permissions, read_grants, remember
from skillkit.loader import LoadedSkill, Skills
from skillkit.sandbox.egress import NetworkPolicy, Secret

_EVIDENCE_HEADINGS = {
    "declared": "declared",
    "script": "in scripts",
    "install-line": "install lines",
    "example": "in examples",
}


@dataclass(frozen=True)
class Granted:
    policy: NetworkPolicy
    packages: Sequence[Need]


def settle_access(
    skills: Skills,
    *,
    allow_domains: Sequence[str] = (),
    secrets: Sequence[str] = (),
    grant: bool = False,
    install_deps: bool = False,
) -> Granted:
    """May ask on the terminal."""
    flagged = Permissions(
        network=frozenset(str(HostPattern.parse(domain)) for domain in allow_domains),
        secrets=frozenset(str(SecretRequest.parse(secret)) for secret in secrets),
    )
    if unset := [each.name for each in _parsed(flagged.secrets) if not _value(each)]:
        raise ConfigError(
            f"--secret needs the environment variable {unset[0]}, which is not set",
            hint=f"Set it first: export {unset[0]}=...",
        )
    given = flagged
    for skill in skills:
        if wanted := _wanted(skill):
            given |= wanted - _ask(skill, wanted - _implied(flagged), grant=grant)
    policy = NetworkPolicy(allowed=sorted(given.network), secrets=_with_values(given.secrets))
    return Granted(policy, _settle_packages(skills, install_deps=install_deps))


def local_source(ref: str) -> str:
    path = user_path(ref).absolute()
    return str((path.parent if path.name.lower() == "skill.md" else path).resolve())


def _source(skill: LoadedSkill) -> str:
    """What a grant belongs to. Never the name, which anyone's skill could take."""
    if skill.git:
        return str(replace(GitRef.parse(skill.git), rev=None))
    if skill.id is None:
        return local_source(skill.path or skill.ref)
    return f"{skill.registry}/v1/skills/{skill.id}"


def _wanted(skill: LoadedSkill) -> Permissions:
    access = read_access(skill.metadata)
    return Permissions(
        network=frozenset(access.network), secrets=frozenset(map(str, access.secrets))
    )


def _implied(flagged: Permissions) -> Permissions:
    """A secret's domain is thereby allowed."""
    return flagged | Permissions(network=frozenset(s.domain for s in _parsed(flagged.secrets)))


def _ask(skill: LoadedSkill, wanted: Permissions, *, grant: bool) -> Permissions:
    """Seek consent for what has not had it yet, and return what is left without."""
    source = _source(skill)
    earlier = read_grants().get(source)
    missing = wanted - earlier.permissions if earlier else wanted
    if not missing:
        return missing
    output.note(f"{skill.name} ({source}) asks for{' more' if earlier else ''}:", bold=True)
    for line in _describe(missing):
        output.note(f"  {line}")

    approved = _without_ports(missing) if grant else Permissions()
    if missing - approved and _agrees("Grant this access, to every command in the container?"):
        approved = missing
    if approved:
        remember(source, skill.name, approved)
        kinds = ", ".join(kind for kind, entries in approved if entries)
        output.note(f"Granted {kinds}. To take that back: skillkit grants revoke {skill.name}")
    refused = missing - approved
    if refused and not _is_interactive():
        flags = " ".join(_flags_for(refused))
        output.warn(f"{skill.name} goes without what was not granted. To allow it, add: {flags}")
    return refused


def _describe(wanted: Permissions) -> Iterable[str]:
    def caution(host: str) -> str:
        return " (may be on this machine or its private network)" if _has_port(host) else ""

    for host in sorted(wanted.network):
        yield f"network   {host}{caution(host)}"
    for secret in _parsed(wanted.secrets):
        yield f"secret    ${secret.name}, sent to {secret.domain}{caution(secret.domain)}"


def _settle_packages(skills: Skills, *, install_deps: bool) -> list[Need]:
    """Return the skills' packages that the user has agreed to, now or earlier.

    Nothing is said here of those left without consent: only the container knows which it lacks.
    """
    grants = read_grants()
    # By skill and not by name, since an eval has two versions of one.
    needs: dict[LoadedSkill, Needs] = {}
    packages: dict[LoadedSkill, list[Need]] = {}
    new: dict[LoadedSkill, list[Need]] = {}
    for position, skill in enumerate(skills):
        earlier = grants.get(_source(skill)) if grants else None
        granted = earlier.permissions.packages if earlier else frozenset()
        if install_deps or granted or position < SKILLS_READ_UNASKED:
            needs[skill] = cached_needs(skill.folder, skill.digest)
            packages[skill] = [need for need in needs[skill].found if need.kind != "program"]
            new[skill] = [need for need in packages[skill] if label(need) not in granted]

    offered = needs if install_deps else worth_raising(needs) if _is_interactive() else {}
    if asking := {skill: wanted for skill, wanted in new.items() if wanted and skill in offered}:
        _show_packages(asking)
        if install_deps or _agrees("Install these packages in the container?"):
            for skill, wanted in asking.items():
                labels = frozenset(map(label, wanted))
                remember(_source(skill), skill.name, Permissions(packages=labels))
                new[skill] = []
            which = next(iter(asking)).name if len(asking) == 1 else "SKILL"
            output.note(f"Granted packages. To take that back: skillkit grants revoke {which}")
    return [need for skill, found in packages.items() for need in found if need not in new[skill]]


def _show_packages(asking: Mapping[LoadedSkill, Sequence[Need]]) -> None:
    for skill, needs in asking.items():
        output.note(f"{skill.name} ({_source(skill)}) needs these packages:", bold=True)
        for evidence, heading in _EVIDENCE_HEADINGS.items():
            names = [label(n) + " (a guess)" * n.guess for n in needs if n.evidence == evidence]
            if names:
                output.note(f"  {heading:<14}  {', '.join(dict.fromkeys(names))}")


def _is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _agrees(question: str) -> bool:
    return _is_interactive() and click.confirm(question, default=False, err=True)


def _has_port(host: str) -> bool:
    return HostPattern.parse(host).port is not None


def _without_ports(wanted: Permissions) -> Permissions:
    """All that --grant covers. A port unlocks private addresses, so the user must see it first."""
    return Permissions(
        network=frozenset(host for host in wanted.network if not _has_port(host)),
        secrets=frozenset(str(s) for s in _parsed(wanted.secrets) if not _has_port(s.domain)),
    )


def _flags_for(wanted: Permissions) -> Iterable[str]:
    if by_grant := _without_ports(wanted):
        yield "--grant"
    by_name = wanted - by_grant
    yield from (f"--allow-domain '{host}'" for host in sorted(by_name.network))
    yield from (f"--secret '{secret}'" for secret in sorted(by_name.secrets))


def _with_values(secrets: Iterable[str]) -> list[Secret]:
    found = []
    for request in _parsed(secrets):
        if value := _value(request):
            found.append(Secret(request.name, request.domain, value))
        else:
            output.warn(f"{request.name} is granted but not set, so the container goes without it")
    return found


def _value(request: SecretRequest) -> str:
    # A value read from a file often ends in a line break, which no header can carry.
    return os.environ.get(request.name, "").strip()


def _parsed(secrets: Iterable[str]) -> list[SecretRequest]:
    return [SecretRequest.parse(secret) for secret in sorted(secrets)]
