"""Ask a container what it has of its own: its system, interpreters, packages and programs."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

from skillkit.bundle.needs.requirements import without_hashes
from skillkit.environment.guest import python_command
from skillkit.environment.needs import Need
from skillkit.errors import SandboxError
from skillkit.sandbox import Sandbox
from skillkit.sandbox.capture import capture

if TYPE_CHECKING:
    from packaging.requirements import Requirement

# The minor versions of glibc for which uv has a manylinux target.
MANYLINUX = (17, 28, *range(31, 41))
# A model reaches for these unprompted, so it is told which of them are there.
COMMON_PROGRAMS = (
    *("python", "git", "rg", "curl", "jq", "sqlite3", "make", "gcc", "npm", "java", "go", "cargo"),
    *("soffice", "pandoc", "pdftoppm", "pdftotext", "ffmpeg", "chromium", "google-chrome"),
)
MAX_ANSWER_BYTES = 1 << 18
# The probe and Node start together, and answer one after the other.
_PROBE = r"""node --version 2>/dev/null | {{ {probe} </dev/null; read -r version
printf 'node\tversion\t%s\n' "$version"; }}"""

Word = Annotated[str, StringConstraints(pattern=r"^[a-z0-9_]{1,20}$")]


class PythonTarget(BaseModel):
    """What a container reports of its Python. It is checked, as it goes into a host command."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    implementation: Word
    version: Annotated[str, StringConstraints(pattern=r"^3\.[0-9]{1,2}\.[0-9]{1,2}$")]
    system: Word
    machine: Word
    glibc: int | None
    """This is glibc's minor version, or `None` for another C library."""

    @property
    def platform(self) -> str:
        """Return the newest of uv's targets whose wheels run in the container."""
        if self.system == "darwin":
            return f"{self.machine.replace('arm64', 'aarch64')}-apple-darwin"
        if self.glibc is None:
            return f"{self.machine}-unknown-linux-musl"
        fitting = max((minor for minor in MANYLINUX if minor <= self.glibc), default=MANYLINUX[0])
        return f"{self.machine}-manylinux_2_{fitting}"


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """What a container reported. It is empty if its `python3` did not answer."""

    system: str = ""
    python: PythonTarget | None = None
    node: str = ""
    """This is Node's version, or empty if there is no `node`."""
    python_packages: Mapping[str, str] = field(default_factory=dict)
    """This maps each installed package to its version."""
    npm_packages: frozenset[str] = frozenset()
    programs: tuple[str, ...] = ()
    search_paths: Mapping[str, str] = field(default_factory=dict)

    def has(self, need: Need) -> bool:
        """Return whether the container has the need. Versions count only for Python."""
        known = {"python": self.python_packages, "npm": self.npm_packages, "program": self.programs}
        if need.name not in known[need.kind]:
            return False
        if need.kind != "python" or need.requirement == need.name:
            return True
        return _parsed(need).specifier.contains(self.python_packages[need.name], prereleases=True)

    def applies_here(self, need: Need) -> bool:
        """Return whether the need applies here. A marker may limit it to another system."""
        if not (self.python and need.kind == "python" and ";" in need.requirement):
            return True
        marker, python = _parsed(need).marker, self.python
        here = {
            "python_version": python.version.rpartition(".")[0],
            "python_full_version": python.version,
            "sys_platform": python.system,
            "platform_system": python.system.capitalize(),
            "platform_machine": python.machine,
        }
        try:
            return marker is None or marker.evaluate(here)
        except (ValueError, KeyError):
            return True

    def require_python(self) -> PythonTarget:
        if self.python is None:
            raise SandboxError(
                "cannot tell which Python the container has, so no packages can be chosen for it",
                hint="Use an image with python3 on its PATH.",
            )
        return self.python


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _parsed(need: Need) -> "Requirement":
    from packaging.requirements import Requirement  # Slow to import, and most needs are bare names.

    return Requirement(without_hashes(need.requirement))


async def probe_runtime(sandbox: Sandbox, needs: Iterable[Need] = ()) -> Runtime:
    """Ask the container about itself, and about the programs and npm packages among `needs`."""
    wanted = [f"program:{name}" for name in COMMON_PROGRAMS]
    wanted += [f"{need.kind}:{need.name}" for need in needs if need.kind != "python"]
    command = _PROBE.format(probe=python_command("probe.py", *dict.fromkeys(wanted)))
    answer = await capture(sandbox, command, limit=MAX_ANSWER_BYTES)
    facts: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for line in answer.stdout.decode(errors="replace").splitlines():
        if len(fields := line.split("\t")) == 3:
            facts[fields[0]][fields[1]] = fields[2]
    installed = facts["python_packages"]
    try:
        python = {**facts["python"], "glibc": facts["python"].get("glibc") or None}
        return Runtime(
            system=facts["system"].get("name", "")[:200],
            python=PythonTarget.model_validate(python),
            node=facts["node"].get("version", "").lstrip("v")[:40],
            python_packages={_normalised(name): version for name, version in installed.items()},
            npm_packages=frozenset(facts["npm"]),
            programs=tuple(facts["program"]),
            search_paths={
                name: os.fsdecode(bytes.fromhex(value))
                for name, value in facts["search_paths"].items()
            },
        )
    except ValueError:
        return Runtime()
