"""Settles what a run may reach and install: the user's flags, their grants and their answers."""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import click

from skillkit.bundle.access import HostPattern, SecretRequest, read_access
from skillkit.cli import output
from skillkit.client.git.ref import GitRef
from skillkit.config import user_path
from skillkit.errors import BundleError, ConfigError
from skillkit.grants import Permissions, read_grants, remember
from skillkit.loader import LoadedSkill, Skills
from skillkit.provision import package_name, read_requirements
from skillkit.sandbox.egress import NetworkPolicy, Secret


@dataclass(frozen=True)
class Granted:
    policy: NetworkPolicy
    requirements: Sequence[str]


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
    requirements: set[str] = set()
    for skill in skills:
        declared = _requirements(skill, strict=install_deps)
        wanted = _wanted(skill, declared)
        if not wanted:
            continue
        source = _source(skill)
        refused = _ask(
            skill, source, wanted - _implied(flagged), grant=grant, install_deps=install_deps
        )
        given |= wanted - refused
        requirements.update(each for each in declared if package_name(each) not in refused.packages)
    policy = NetworkPolicy(allowed=sorted(given.network), secrets=_with_values(given.secrets))
    return Granted(policy, sorted(requirements))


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


def _requirements(skill: LoadedSkill, *, strict: bool) -> Sequence[str]:
    try:
        return read_requirements(skill.folder)
    except BundleError as error:
        error.message = f"{skill.name}/{error.message}"
        if strict:
            raise
        output.warn(f"{error}\n  None of this skill's packages will be installed.")
        return ()


def _wanted(skill: LoadedSkill, requirements: Sequence[str]) -> Permissions:
    access = read_access(skill.metadata)
    return Permissions(
        network=frozenset(access.network),
        secrets=frozenset(map(str, access.secrets)),
        packages=frozenset(map(package_name, requirements)),
    )


def _implied(flagged: Permissions) -> Permissions:
    """A secret's domain is thereby allowed."""
    return flagged | Permissions(network=frozenset(s.domain for s in _parsed(flagged.secrets)))


def _ask(
    skill: LoadedSkill, source: str, wanted: Permissions, *, grant: bool, install_deps: bool
) -> Permissions:
    """Seek consent for what has not had it yet, and return what is left without."""
    earlier = read_grants().get(source)
    missing = wanted - earlier.permissions if earlier else wanted
    if not missing:
        return missing
    output.note(f"{skill.name} ({source}) asks for{' more' if earlier else ''}:", bold=True)
    for line in _describe(missing):
        output.note(f"  {line}")

    approved = _without_ports(missing) if grant else Permissions()
    if install_deps:
        approved |= Permissions(packages=missing.packages)
    interactive = sys.stdin.isatty() and sys.stderr.isatty()
    if interactive:
        approved |= _answers(missing - approved)
    if approved:
        remember(source, skill.name, approved)
        kinds = ", ".join(kind for kind, entries in approved if entries)
        output.note(f"Granted {kinds}. To take that back: skillkit grants revoke {skill.name}")
    refused = missing - approved
    if refused and not interactive:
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
    if wanted.packages:
        yield f"packages  {', '.join(sorted(wanted.packages))}"


def _answers(wanted: Permissions) -> Permissions:
    packages = Permissions(packages=wanted.packages)
    questions = {
        "Grant this access, to every command in the container?": wanted - packages,
        "Install the packages in the container?": packages,
    }
    approved = Permissions()
    for question, subject in questions.items():
        if subject and click.confirm(question, default=False, err=True):
            approved |= subject
    return approved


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
    if wanted.packages:
        yield "--install-deps"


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
