"""The flags that say what a run's container may have."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from skillkit.agent import ContainerOptions, RunLimits
from skillkit.agent.consent import Consent, secret_from_environment
from skillkit.cli import output
from skillkit.cli.consent import ask_consent
from skillkit.cli.options import combined
from skillkit.config import Settings, user_path
from skillkit.environment.needs import Need, parse_requirement
from skillkit.errors import ConfigError
from skillkit.sandbox import BACKENDS, MODES, Limits, Mount, read_only_mount
from skillkit.sandbox.egress import NetworkPolicy, Secret

_PATH = click.Path(path_type=Path)
_SIZE = re.compile(r"(?P<number>[0-9]{1,15}(?:\.[0-9]+)?) *(?P<unit>[kmgt])(?:i?b)?", re.IGNORECASE)


def announce_pull(image: str) -> None:
    output.note(f"Downloading the image {image}…")


def parse_size(text: str) -> int | None:
    if text.lower() == "none":
        return None
    if not (match := _SIZE.fullmatch(text.strip())) or not float(match["number"]):
        raise ValueError(f"{text!r} is not a size. Write it like 512m or 2g, or none.")
    return int(float(match["number"]) * 1024 ** ("kmgt".index(match["unit"].lower()) + 1))


sandbox_options = combined(
    click.option("--sandbox", type=click.Choice(BACKENDS), help="Where commands run."),
    click.option("--image", help="The image for podman or docker."),
)
software_options = combined(
    click.option("--install-deps", is_flag=True, help="Install the packages that the skills need."),
    click.option(
        "--with",
        "with_packages",
        multiple=True,
        metavar="SPEC",
        help="Install this package too, such as pandas>=2 or npm:docx. Can be repeated.",
    ),
    click.option(
        "--allow-packages",
        is_flag=True,
        help="Let commands install from the indexes that your pip, uv and npm are set to.",
    ),
    click.option(
        "--mount",
        "mounts",
        type=_PATH,
        multiple=True,
        metavar="DIR",
        help="A folder that commands may read, at its own path. Can be repeated.",
    ),
)
access_options = combined(
    sandbox_options,
    software_options,
    click.option(
        "--allow-domain",
        "domains",
        multiple=True,
        metavar="HOST",
        help="A host that commands may reach, such as api.example.com or *.example.com."
        " Can be repeated.",
    ),
    click.option(
        "--secret",
        "secrets",
        multiple=True,
        metavar="NAME@DOMAIN",
        help="Send the variable NAME to DOMAIN alone; commands see a placeholder. Can be repeated.",
    ),
    click.option("--grant", is_flag=True, help="Grant the hosts and secrets that skills ask for."),
)
container_options = combined(
    click.option(
        "--workspace",
        type=_PATH,
        help="The folder that commands work in.  [default: the current one]",
    ),
    access_options,
    click.option(
        "--mode",
        type=click.Choice(MODES),
        help="Whether commands may change the workspace.  [default: workspace-write]",
    ),
    click.option(
        "--writable",
        type=_PATH,
        multiple=True,
        metavar="DIR",
        help="Another folder that commands may change; a relative path starts at the workspace."
        " Can be repeated.",
    ),
    click.option(
        "--allow-commits",
        is_flag=True,
        help="Let git add and commit without asking. Hooks and config stay read-only.",
    ),
    click.option(
        "--file",
        "files",
        type=_PATH,
        multiple=True,
        help="A file or folder to put in /inputs. Can be repeated.",
    ),
    click.option(
        "--data",
        type=_PATH,
        multiple=True,
        metavar="FILE",
        help="A CSV, TSV, JSON, JSON Lines or xlsx file to load into SQLite. Can be repeated.",
    ),
    click.option(
        "--memory",
        type=parse_size,
        default="4g",
        show_default=True,
        metavar="SIZE",
        help="The container's memory limit.",
    ),
    click.option(
        "--max-processes",
        "processes",
        type=click.IntRange(min=8),
        default=Limits.processes,
        show_default=True,
        metavar="N",
        help="The most processes and threads at once.",
    ),
    click.option(
        "--max-file-size",
        "file_size",
        type=parse_size,
        default="4g",
        show_default=True,
        metavar="SIZE",
        help="The largest file that a command may write.",
    ),
)


def own_packages(given: Sequence[str], settings: Settings) -> list[Need]:
    """Return the packages of `--with`, then those of the setting `with`."""
    return [parse_requirement(text) for text in (*given, *settings.with_packages)]


def own_mounts(folders: Sequence[Path]) -> list[Mount]:
    return [read_only_mount(user_path(folder)) for folder in folders]


def take_container(flags: dict[str, Any]) -> tuple[ContainerOptions, Consent]:
    """Take the container's flags out of `flags`. Return its options, and how to ask for more."""

    def take(*names: str) -> dict[str, Any]:
        return {name: flags.pop(name) for name in names if name in flags}

    options = ContainerOptions(
        mounts=own_mounts(flags.pop("mounts")),
        network=NetworkPolicy(flags.pop("domains"), [*map(_secret, flags.pop("secrets"))]),
        limits=Limits(**take("memory", "processes", "file_size")),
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
    if secret := secret_from_environment(text):
        return secret
    name = text.partition("@")[0]
    raise ConfigError(
        f"--secret needs the environment variable {name}, which is not set",
        hint=f"Set it first: export {name}=...",
    )
