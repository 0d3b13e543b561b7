"""The flags that say what a run's container may have."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click

from skillkit.agent import ContainerOptions
from skillkit.cli import output
from skillkit.cli.consent import settle_access
from skillkit.cli.options import combined
from skillkit.config import Settings, user_path
from skillkit.environment.needs import Need, parse_requirement
from skillkit.loader import Skills
from skillkit.sandbox import BACKENDS, MODES, Limits, Mode, Mount, read_only_mount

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


def own_packages(given: Sequence[str], settings: Settings) -> list[Need]:
    """Return the packages of `--with`, then those of the setting `with`."""
    return [parse_requirement(text) for text in (*given, *settings.with_packages)]


def own_mounts(folders: Sequence[Path]) -> list[Mount]:
    return [read_only_mount(user_path(folder)) for folder in folders]


@dataclass(frozen=True, kw_only=True)
class AccessFlags:
    """The values of `access_options`."""

    sandbox: str | None
    image: str | None
    install_deps: bool
    with_packages: tuple[str, ...]
    allow_packages: bool
    mounts: tuple[Path, ...]
    domains: tuple[str, ...]
    secrets: tuple[str, ...]
    grant: bool

    def container_options(
        self, skills: Skills, settings: Settings, *, offline: bool
    ) -> ContainerOptions:
        """May ask the user about what `skills` want."""
        backend = self.sandbox or settings.sandbox
        if backend == "none":
            output.warn("there is no sandbox: the model's commands can do all that you can")
        packages, mounts = own_packages(self.with_packages, settings), own_mounts(self.mounts)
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
            mounts=mounts,
            network=granted.policy,
            packages=[*packages, *granted.packages],
            allow_packages=self.allow_packages,
            on_pull=None if offline else announce_pull,
            on_progress=output.note,
            offline=offline,
        )


@dataclass(frozen=True, kw_only=True)
class ContainerFlags(AccessFlags):
    """The values of `container_options`."""

    workspace: Path | None
    mode: Mode | None
    writable: tuple[Path, ...]
    allow_commits: bool
    files: tuple[Path, ...]
    data: tuple[Path, ...]
    memory: int | None
    max_processes: int
    max_file_size: int | None

    def container_options(
        self, skills: Skills, settings: Settings, *, offline: bool
    ) -> ContainerOptions:
        return replace(
            super().container_options(skills, settings, offline=offline),
            mode=self.mode or "workspace-write",
            writable=self.writable,
            allow_commits=self.allow_commits,
            limits=Limits(
                memory=self.memory, processes=self.max_processes, file_size=self.max_file_size
            ),
            files=self.files,
            data=self.data,
        )

    def one_run_access(self) -> Iterator[str]:
        """Yield, as it would be typed, each flag whose access lasts for one run only."""
        yield from (f"--allow-domain {shlex.quote(host)}" for host in self.domains)
        yield from (f"--secret {shlex.quote(secret)}" for secret in self.secrets)
        yield from (f"--writable {shlex.quote(str(path))}" for path in self.writable)
        yield from (f"--mount {shlex.quote(str(path.absolute()))}" for path in self.mounts)
        yield from ["--allow-packages"] * self.allow_packages
        yield from ["--allow-commits"] * self.allow_commits
