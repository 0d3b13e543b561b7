"""Which registry a project's new entries come from, and what its collections hold there."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from skillkit import config
from skillkit.bundle import Default
from skillkit.errors import AuthenticationError, ConfigError, NotFoundError
from skillkit.project import Project
from skillkit.project.collections import EVERYTHING, CollectionName
from skillkit.project.location import MANIFEST_FILE
from skillkit.project.manifest import Manifest, checked_url, member_name
from skillkit.sources import Fetcher, Ref
from skillkit.sources.policy.policy import Policy
from skillkit.text import count, listing

if TYPE_CHECKING:
    from skillkit.client.registry import RegistryClient


def connect(
    url: str, policy: Policy, namespace: str, chosen: str | None = None
) -> "RegistryClient":
    """Open a project's registry for a namespace, with only the token that is meant for it."""
    from skillkit.client.registry import client_for  # Slow to import.

    policy.check_registry(url, namespace, f"the namespace {namespace}")
    return client_for(url, config.load_settings(registry=chosen).token_for(url))


def namespaces(refs: Iterable[Ref]) -> set[str]:
    return {ref.published.namespace for ref in refs if ref.published}


def with_registry(
    project: Project, entries: Mapping[str, Ref], chosen: str | None, fetcher: Fetcher
) -> Manifest:
    """Return the manifest with a registry for `entries`, moving no locked name to another."""
    manifest = project.manifest
    needed = any(ref.published or fetcher.fetch_one(ref).requires for ref in entries.values())
    if chosen is None and (manifest.registry or not (needed or any(project.drift()))):
        return manifest
    url = checked_url(config.load_settings(registry=chosen).registry)
    manifest = replace(manifest, registry=manifest.registry or url)
    if chosen is None:
        return manifest
    staying = [ref for name, ref in manifest.wanted.items() if name not in entries]
    staying += [each.pin.ref for each in project.locked.values() if each.wanted is None]
    registries = dict(manifest.registries)
    for namespace in sorted(namespaces(entries.values())):
        if (present := manifest.registry_for(namespace)) == url:
            continue
        if namespace in registries or namespace in namespaces(staying):
            raise ConfigError(
                f'this project takes the namespace "{namespace}" from {present}, not {url}',
                hint=f"To move all of it, edit {MANIFEST_FILE} and run: skillkit install",
            )
        registries[namespace] = url
    return replace(manifest, registries=registries)


def collections_among(
    entries: Mapping[str, Ref], manifest: Manifest, fetcher: Fetcher, *, offline: bool
) -> dict[str, CollectionName]:
    """Return the entries that name a collection, which is looked for only if a skill is missing."""
    names = {
        key: CollectionName(ref.published.namespace, member_name(ref))
        for key, ref in entries.items()
        if ref.published and ref.published.selector == Default()
    }
    found = {key: name for key, name in names.items() if name.name == EVERYTHING}
    located = {
        key: entries[key].with_registry(manifest.registry_for) for key in names.keys() - found
    }
    # A forbidden name is taken for a skill's, and is refused by itself when the lock is made.
    refs = {key: ref for key, ref in located.items() if fetcher.policy.allows_source(ref)}
    try:
        fetcher.fetch([*refs.values()])
    except (NotFoundError, AuthenticationError):
        from skillkit.client.collections import find_collection  # Slow to import.

        for key, name in names.items():
            if offline or key not in refs:
                continue
            url = manifest.registry_for(name.namespace)
            with (
                connect(url, fetcher.policy, name.namespace) as client,
                suppress(AuthenticationError),
            ):
                if find_collection(client, *name):
                    found[key] = name
    return found


def with_current_members(
    collection: CollectionName, manifest: Manifest, project: Project
) -> tuple[Manifest, list[str]]:
    """Return the manifest with what a collection holds today, and why any member is left out."""
    url = manifest.registry_for(collection.namespace)
    with connect(url, project.policy, collection.namespace) as client:
        listed, unfit, warnings = list_members(client, collection)
    # A newcomer never takes the name of a skill that the project has from elsewhere.
    others = replace(manifest, collections=[c for c in manifest.collections if c != collection])
    taken = {name: each.pin.ref for name, each in project.locked.items() if each.required_by}
    taken |= others.wanted
    old = {member_name(ref): ref for ref in manifest.members.get(collection, ())}
    members, passed_over = dict[str, Ref](), []
    for ref in collection.members(listed):
        name = member_name(ref)
        rival = members.get(name) or taken.get(name)
        if name not in old and name in unfit:
            passed_over.append(f"{name} ({unfit[name]})")
        elif name not in old and rival and rival.location.within != ref.location.within:
            passed_over.append(f"{name} (the project has it from {rival})")
        else:
            members[name] = ref
    if passed_over:
        warnings.append(f"{collection}: left out {listing(passed_over)}")
    current = {**manifest.members, collection: list(members.values())}
    return replace(manifest, members=current), warnings


def list_members(
    client: "RegistryClient", collection: CollectionName
) -> tuple[list[str], dict[str, str], list[str]]:
    """Return a collection's members, why some are not fit to be added, and any warnings."""
    from skillkit.client.collections import get_collection

    if collection.name != EVERYTHING:
        found = get_collection(client, str(collection))
        hidden = f"{collection} has {count(found.hidden, 'more skill')} that this token cannot read"
        return found.members, {}, [hidden] if found.hidden else []
    if not (versions := client.defaults(collection.namespace)):
        raise NotFoundError(
            f"{client.url} shows no skill in the namespace {collection.namespace}",
            hint=f"Check the name. If it is private, run: skillkit login {client.url}",
        )
    unfit = {each.name: "deprecated" for each in versions if each.deprecation}
    unfit |= {each.name: "yanked" for each in versions if each.yanked is not None}
    unfit |= {each.name: "not approved" for each in versions if each.review != "approved"}
    unfit |= {each.name: "quarantined" for each in versions if each.quarantined is not None}
    return [f"{each.namespace}/{each.name}" for each in versions], unfit, []
