"""A skill's overview."""

from fastapi import Response

from skillkit.bundle.agents import DEFAULT_TARGETS, TARGETS
from skillkit.bundle.requested import requested_access
from skillkit.errors import BlockedError
from skillkit_registry.git import marketplace
from skillkit_registry.store import catalog, evaluations, namespaces, overlap, signatures
from skillkit_registry.web import contents
from skillkit_registry.web.context import ThisContext
from skillkit_registry.web.guard import page_router
from skillkit_registry.web.review import actions_for
from skillkit_registry.web.subject import SKILL_PATH, ThisVersion

router = page_router(SKILL_PATH)


@router.get("")
def overview(context: ThisContext, subject: ThisVersion) -> Response:
    skill, version = subject.skill, subject.version
    with context.registry.database.read() as connection:
        details = catalog.version_details(connection, context.caller, version)
        namespace = namespaces.get_namespace(connection, context.caller, skill.namespace)
        signed = signatures.of_version(connection, version)
        results = evaluations.of_version(connection, context.caller, version)
        overlaps = overlap.of_versions(connection, context.caller, [version])
    try:
        with subject.open() as bundle:
            document, access = contents.instructions(bundle, version), requested_access(bundle)
    except BlockedError:
        document, access = None, ()
    exact = version.label if version.label and not version.edit else version.version
    pin = "" if version.version == skill.default_version else f"@{exact}"
    return subject.page(
        "overview",
        document=document,
        served=version.served,
        reference=catalog.full_name(skill) + pin,
        namespace=namespace,
        targets=TARGETS,
        default_targets=DEFAULT_TARGETS,
        plugin=marketplace.plugin_name(skill.namespace, skill.name),
        folder=marketplace.folder_name(skill.name),
        access=access,
        findings=details.findings,
        signatures=signed,
        evaluations=results,
        overlaps=overlaps,
        actions=list(actions_for(context.caller, skill, version)),
    )
