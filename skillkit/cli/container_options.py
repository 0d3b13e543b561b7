"""The flags that say what a run's container may have."""

import re
from dataclasses import dataclass
from pathlib import Path

import click

from skillkit.agent import ContainerOptions
from skillkit.cli import output
from skillkit.cli.consent import settle_access
from skillkit.cli.options import combined
from skillkit.config import Settings
from skillkit.loader import Skills
from skillkit.sandbox import BACKENDS, MODES, Limits, Mode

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
container_options = combined(
    click.option(
        "--workspace",
        type=_PATH,
        help="The folder that commands work in.  [default: the current one]",
    ),
    sandbox_options,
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
        help="Another folder that commands may change. Can be repeated.",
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
    click.option("--install-deps", is_flag=True, help="Install the packages that skills ask for."),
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
        type=click.IntRange(min=8),
        default=Limits.processes,
        show_default=True,
        metavar="N",
        help="The most processes and threads at once.",
    ),
    click.option(
        "--max-file-size",
        type=parse_size,
        default="4g",
        show_default=True,
        metavar="SIZE",
        help="The largest file that a command may write.",
    ),
)


@dataclass(frozen=True, kw_only=True)
class ContainerFlags:
    workspace: Path | None
    sandbox: str | None
    image: str | None
    mode: Mode | None
    writable: tuple[Path, ...]
    files: tuple[Path, ...]
    data: tuple[Path, ...]
    domains: tuple[str, ...]
    secrets: tuple[str, ...]
    grant: bool
    install_deps: bool
    memory: int | None
    max_processes: int
    max_file_size: int | None

    def container_options(
        self, skills: Skills, settings: Settings, *, offline: bool
    ) -> ContainerOptions:
        """May ask the user about what `skills` want."""
        backend = self.sandbox or settings.sandbox
        if backend == "none":
            output.warn("there is no sandbox: the model's commands can do all that you can")
        granted = settle_access(
            skills,
            allow_domains=self.domains,
            secrets=self.secrets,
            grant=self.grant,
            install_deps=self.install_deps,
        )
        return ContainerOptions(
            backend=backend,
            image=self.image or settings.image,
            mode=self.mode or "workspace-write",
            writable=self.writable,
            limits=Limits(
                memory=self.memory, processes=self.max_processes, file_size=self.max_file_size
            ),
            network=granted.policy,
            on_pull=None if offline else announce_pull,
            files=self.files,
            data=self.data,
            requirements=granted.requirements,
            offline=offline,
        )
