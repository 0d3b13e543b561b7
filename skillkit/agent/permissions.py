"""What commands may do and when the user is asked, in words for the model."""

from collections.abc import Mapping

from skillkit.agent.container import Container
from skillkit.sandbox import WORKSPACE
from skillkit.sandbox.egress import NetworkPolicy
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


def describe_permissions(container: Container, approval: ApprovalMode) -> str:
    lines = [
        f"Sandbox: {container.options.mode}. Writable: {container.sandbox.locate(WORKSPACE)}.",
        *_network(container.network.policy),
        f"Approvals: {approval}. {_WHEN_TO_ASK[approval]}",
    ]
    return "\n".join(lines)


def _network(policy: NetworkPolicy) -> list[str]:
    return [f"Network: {', '.join(policy.allowed) or 'none'}."]
