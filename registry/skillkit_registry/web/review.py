"""The forms for deciding on one version, and the audit log."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from fastapi import Response

from skillkit import wire
from skillkit_registry.access import Caller
from skillkit_registry.resolve import locate
from skillkit_registry.store import audit, lifecycle
from skillkit_registry.web.context import Text, ThisContext, redirect
from skillkit_registry.web.formatting import version_url
from skillkit_registry.web.guard import page_router
from skillkit_registry.web.namespaces import namespace_names

ActionName = Literal["approve", "reject", "promote", "yank", "restore", "quarantine", "release"]

router = page_router("/ui")


@dataclass(frozen=True)
class Action:
    name: ActionName
    title: str
    effect: str
    needs_reason: bool = False


def actions_for(caller: Caller, skill: wire.Skill, version: wire.Version) -> Iterator[Action]:
    """Yield the buttons that are worth showing. The store decides what is allowed."""
    if caller.can("publisher", skill.namespace):
        if version.yanked is not None:
            yield Action("restore", "Restore", "Let ranges choose this version again.")
        elif version.served:
            if version.version != skill.default_version:
                yield Action("promote", "Make default", "Serve it to all who name no version.")
            yield Action("yank", "Yank", "Hide it from ranges. Exact pins still work.", True)
    if caller.can("admin", skill.namespace):
        if version.quarantined is None:
            yield Action("quarantine", "Quarantine", "Block it, even for exact pins.", True)
        else:
            yield Action("release", "Release", "End the quarantine.")


@router.post("/skills/{namespace}/{name}/versions/{number}/{action}")
def decide(
    context: ThisContext,
    namespace: str,
    name: str,
    number: int,
    action: ActionName,
    reason: Text = "",
) -> Response:
    caller = context.caller
    with context.registry.database.write() as connection:
        version = locate(connection, caller, f"{namespace}/{name}@{number}")
        match action:
            case "approve":
                lifecycle.approve(connection, caller, version)
            case "reject":
                lifecycle.reject(connection, caller, version, reason)
            case "promote":
                lifecycle.promote(connection, caller, version)
            case "yank" | "restore":
                lifecycle.yank(connection, caller, version, reason if action == "yank" else None)
            case "quarantine" | "release":
                why = reason if action == "quarantine" else None
                lifecycle.quarantine(connection, caller, version, why)
    if action not in ("approve", "reject"):
        return redirect(version_url(version))
    back = context.previous_url  # The queue keeps its filters.
    return redirect(back if back.startswith("/ui/review") else "/ui/review")


@router.get("/audit")
def audit_log(context: ThisContext, namespace: str = "") -> Response:
    caller = context.caller
    with context.registry.database.read() as connection:
        page = audit.list_entries(connection, caller, context.paging, namespace or None)
        names = [name for name in namespace_names(connection, caller) if caller.can("admin", name)]
    return context.page("audit", page=page, namespace=namespace, namespaces=names)
