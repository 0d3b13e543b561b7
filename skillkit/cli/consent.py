"""Shows the user what skills ask for, and takes their answer on the terminal."""

import sys
from collections.abc import Sequence

import click

from skillkit.agent import ContainerOptions
from skillkit.agent.consent import GrantRequest, apply_grants, has_port
from skillkit.cli import output
from skillkit.environment.selection import label
from skillkit.loader import Skills

_EVIDENCE_HEADINGS = {
    "declared": "declared",
    "script": "in scripts",
    "install-line": "install lines",
    "example": "in examples",
}


def ask_consent(skills: Skills, options: ContainerOptions, *, grant: bool) -> ContainerOptions:
    if options.backend == "none":
        output.warn("there is no sandbox: the model's commands can do all that you can")
    ask = _confirm if sys.stdin.isatty() and sys.stderr.isatty() else None
    return apply_grants(
        skills, options, grant=grant, ask=ask, on_request=_show, on_warning=output.warn
    )


def _show(requests: Sequence[GrantRequest]) -> None:
    for request in requests:
        asks = "asks for more" if request.has_earlier_grant else "asks for"
        verb = "needs these packages" if request.packages else asks
        output.note(f"{request.skill.name} ({request.source}) {verb}:", bold=True)
        for host in request.hosts:
            output.note(f"  network   {host}{_caution(host)}")
        for secret in request.secrets:
            output.note(f"  secret    ${secret.replace('@', ', sent to ')}{_caution(secret)}")
        for evidence, heading in _EVIDENCE_HEADINGS.items():
            needs = (need for need in request.packages if need.evidence == evidence)
            if names := [label(need) + " (a guess)" * need.guess for need in needs]:
                output.note(f"  {heading:<14}  {', '.join(dict.fromkeys(names))}")


def _caution(entry: str) -> str:
    return " (may be on this machine or its private network)" if has_port(entry) else ""


def _confirm(requests: Sequence[GrantRequest]) -> bool:
    if requests[0].packages:
        return click.confirm("Install these packages in the container?", err=True)
    return click.confirm("Grant this access, to every command in the container?", err=True)
