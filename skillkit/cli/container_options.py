"""Defines the flags that say what a run's container may have, and asks what skills may have."""

import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from skillkit.agent import ContainerOptions, RunLimits, consent
from skillkit.agent.consent import Consent, GrantRequest
from skillkit.cli import output
from skillkit.cli.help import section
from skillkit.cli.options import combined, number, repeated
from skillkit.config import user_path
from skillkit.environment.selection import label
from skillkit.errors import ConfigError
from skillkit.loader import Skills
from skillkit.sandbox import BACKENDS, MODES, Limits, Mount, read_only_mount
from skillkit.sandbox.egress import NetworkPolicy, Secret

_PATH = click.Path(path_type=Path)
_LIMITS = {"memory": "memory", "max_processes": "processes", "max_file_size": "file_size"}
_LIMITS |= {"cpus": "cpus", "disk": "disk"}
_SIZE = re.compile(r"(?P<number>[0-9]{1,15}(?:\.[0-9]+)?) *(?P<unit>[kmgt])(?:i?b)?", re.IGNORECASE)
_EVIDENCE_HEADINGS = {
    "declared": "declared",
    "script": "in scripts",
    "install-line": "install lines",
    "example": "in examples",
}


def announce_pull(image: str) -> None:
    output.note(f"Downloading the image {image}…")


def parse_size(text: str) -> int | None:
    if text.lower() == "none":
        return None
    if not (match := _SIZE.fullmatch(text.strip())) or not float(match["number"]):
        raise ValueError(f"{text!r} is not a size. Write it like 512m or 2g, or none.")
    return int(float(match["number"]) * 1024 ** ("kmgt".index(match["unit"].lower()) + 1))


_size = partial(click.option, type=parse_size, default="4g", show_default=True, metavar="SIZE")
sandbox_options = section(
    "Sandbox",
    click.option("--sandbox", type=click.Choice(BACKENDS), help="Where commands run."),
    click.option("--image", help="The image for podman, docker or kubernetes."),
)
software_options = combined(
    click.option("--install-deps", is_flag=True, help="Install the packages that the skills need."),
    section(
        "Software",
        repeated(
            "--with SPEC",
            "with_packages",
            "Install this package too, such as pandas>=2 or npm:docx.",
        ),
        click.option(
            "--allow-packages",
            is_flag=True,
            help="Let commands install from the indexes that your pip, uv and npm are set to.",
        ),
        repeated(
            "--mount DIR", "mounts", "A folder that commands may read, at its own path.", _PATH
        ),
    ),
)
access_options = combined(
    sandbox_options,
    software_options,
    section(
        "Network",
        repeated(
            "--allow-domain HOST",
            "domains",
            "A host that commands may reach, such as api.example.com or *.example.com.",
        ),
        repeated(
            "--secret NAME@DOMAIN",
            "secrets",
            "Send the variable NAME to DOMAIN alone; commands see a placeholder.",
        ),
        click.option(
            "--grant", is_flag=True, help="Grant the hosts and secrets that skills ask for."
        ),
    ),
)
container_options = combined(
    click.option(
        "--workspace",
        type=_PATH,
        help="Where commands work.  [default: the current folder]",
    ),
    access_options,
    section(
        "Files",
        click.option(
            "--mode",
            type=click.Choice(MODES),
            help="Whether commands may change the workspace.  [default: workspace-write]",
        ),
        repeated(
            "--writable DIR",
            "writable",
            "Another folder that commands may change; a relative path starts at the workspace.",
            _PATH,
        ),
        click.option(
            "--allow-commits",
            is_flag=True,
            help="Let git add and commit without asking. Hooks and config stay read-only.",
        ),
        repeated("--file", "files", "A file or folder to put in /inputs.", _PATH),
        repeated(
            "--data FILE",
            "data",
            "A CSV, TSV, JSON, JSON Lines or xlsx file to load into SQLite.",
            _PATH,
        ),
    ),
    section(
        "Limits",
        _size("--memory", help="The container's memory limit."),
        number(
            "--max-processes N",
            "The most processes and threads at once.",
            Limits.processes,
            least=8,
        ),
        _size("--max-file-size", help="The largest file that a command may write."),
        click.option(
            "--cpus",
            type=float,
            metavar="N",
            help="The CPUs that commands may use.  [default: all, or 2 in a pod]",
        ),
        _size("--disk", default="8g", help="A pod's disk limit."),
    ),
)


def own_mounts(folders: Sequence[Path]) -> list[Mount]:
    return [read_only_mount(user_path(folder)) for folder in folders]


def take_container(flags: dict[str, Any]) -> tuple[ContainerOptions, Consent]:
    """Take the container's flags out of `flags`. Return its options, and how to ask for more."""

    def take(*names: str) -> dict[str, Any]:
        return {name: flags.pop(name) for name in names if name in flags}

    options = ContainerOptions(
        mounts=own_mounts(flags.pop("mounts")),
        network=NetworkPolicy(flags.pop("domains"), [*map(_secret, flags.pop("secrets"))]),
        limits=Limits(**{name: flags.pop(flag) for flag, name in _LIMITS.items() if flag in flags}),
        on_pull=None if flags["offline"] else announce_pull,
        on_progress=output.note,
        **take("install_deps", "allow_packages", "allow_commits", "offline"),
        **take("writable", "files", "data"),
    )
    return options, partial(ask_consent, grant=flags.pop("grant"))


def take_limits(flags: dict[str, Any]) -> RunLimits:
    steps, tokens, seconds = map(flags.pop, ("max_steps", "max_tokens", "max_time"))
    return RunLimits(steps=steps, tokens=tokens, seconds=seconds)


def _secret(text: str) -> Secret:
    if secret := consent.secret_from_environment(text):
        return secret
    name = text.partition("@")[0]
    raise ConfigError(
        f"--secret needs the environment variable {name}, which is not set",
        hint=f"Set it first: export {name}=...",
    )


def ask_consent(skills: Skills, options: ContainerOptions, *, grant: bool) -> ContainerOptions:
    if options.backend == "none":
        output.warn("there is no sandbox: the model's commands can do all that you can")
    ask = _confirm if sys.stdin.isatty() and sys.stderr.isatty() else None
    return consent.apply_grants(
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
    return " (may be on this machine or its private network)" if consent.has_port(entry) else ""


def _confirm(requests: Sequence[GrantRequest]) -> bool:
    if requests[0].packages:
        return click.confirm("Install these packages in the container?", err=True)
    return click.confirm("Grant this access, to every command in the container?", err=True)
