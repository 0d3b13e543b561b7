"""What commands may do and when the user is asked, in words for the model."""

import os
from collections.abc import Mapping

from skillkit.agent.container import Container
from skillkit.sandbox import WORKSPACE
from skillkit.sandbox.egress import NetworkPolicy
from skillkit.sandbox.layout import HOME
from skillkit.tools.approvals import ApprovalMode

_WHEN_TO_ASK: Mapping[ApprovalMode, str] = {
    "never": (
        "The user is never asked, so do not set `confirm` or call request_network. "
        "Work within these limits, or say what is missing."
    ),
    "on-request": (
        "Commands run without asking. Set `confirm` on one that is destructive or hard to undo, "
        "unless the user asked for just that. Call request_network for a host that the task needs."
    ),
    "always": (
        "The user is asked before each command, so make few, and make them easy to read. "
        "Call request_network for a host that the task needs."
    ),
}


def describe_permissions(container: Container, approval: ApprovalMode | None) -> str:
    """`approval` is `None` where the model has no tool that could ask for any."""
    if container.sandbox.backend == "none":
        access = _unconfined(container)
    else:
        access = [*_folders(container), _hosts(container.network.policy)]
    secrets = _secrets(container.network.policy)
    asking = [f"Approvals: {approval}. {_WHEN_TO_ASK[approval]}"] if approval else []
    return "\n".join([*access, *secrets, *asking])


def _unconfined(container: Container) -> list[str]:
    hosts = container.network.policy
    return [
        "Sandbox: none. Commands run on the user's own machine with the user's rights. "
        f"Change nothing outside {container.sandbox.locate(WORKSPACE)} unless you are asked to.",
        _hosts(hosts) if hosts else "Network: not restricted.",
    ]


def _folders(container: Container) -> list[str]:
    options = container.options
    writable = list(dict.fromkeys(map(os.path.realpath, options.writable)))
    if options.mode == "workspace-write" or str(container.workspace) in writable:
        writable.insert(0, WORKSPACE)
    kept = (
        f"{', '.join(writable)}. In there, .git and agents' settings such as .agents are "
        "read-only unless listed."
        if writable
        else f"none of the user's folders, not even {WORKSPACE}."
    )
    return [
        f"Sandbox: {options.mode}. It holds for approved commands too.",
        f"Writable: {kept}",
        f"Scratch, which the user never sees: /tmp, {HOME}.",
    ]


def _hosts(policy: NetworkPolicy) -> str:
    if not policy:
        return "Network: none, so nothing can be downloaded or installed."
    hosts = sorted({*policy.allowed, *(secret.domain for secret in policy.secrets)})
    return f"Network: only {', '.join(hosts)}, through the proxy that is already set."


def _secrets(policy: NetworkPolicy) -> list[str]:
    named = sorted({f"${secret.name} for {secret.domain}" for secret in policy.secrets})
    line = (
        f"Secrets: {', '.join(named)}. Each variable holds a placeholder, which becomes the "
        "real value in a header or URL sent to its host over HTTPS."
    )
    return [line] if named else []
