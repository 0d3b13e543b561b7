"""What a container has of its own: its system, interpreters, packages and programs."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError, field_validator

from skillkit.environment.guest import run_script
from skillkit.environment.needs import Need
from skillkit.errors import SandboxError
from skillkit.sandbox import Sandbox

if TYPE_CHECKING:
    from packaging.requirements import Requirement

# The minor versions of glibc for which uv has a manylinux target.
MANYLINUX = (17, 28, *range(31, 41))
# A model reaches for these unprompted, so it is told which of them are there.
COMMON_PROGRAMS = (
    *("python", "git", "rg", "curl", "jq", "sqlite3", "make", "gcc", "npm", "java", "go", "cargo"),
    *("soffice", "pandoc", "pdftoppm", "pdftotext", "ffmpeg", "chromium", "google-chrome"),
)

Word = Annotated[str, StringConstraints(pattern=r"^[a-z0-9_]{1,20}$")]


class PythonTarget(BaseModel):
    """The container's own account, checked because it ends up in a command on the host."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    implementation: Word
    version: Annotated[str, StringConstraints(pattern=r"^3\.[0-9]{1,2}\.[0-9]{1,2}$")]
    system: Word
    machine: Word
    glibc: int | None
    """Its minor version, or `None` for another C library."""

    @property
    def platform(self) -> str:
        """The newest of uv's targets whose wheels run here."""
        if self.system == "darwin":
            return f"{self.machine.replace('arm64', 'aarch64')}-apple-darwin"
        if self.glibc is None:
            return f"{self.machine}-unknown-linux-musl"
        fitting = max((minor for minor in MANYLINUX if minor <= self.glibc), default=MANYLINUX[0])
        return f"{self.machine}-manylinux_2_{fitting}"


class Runtime(BaseModel):
    """What a container reported. It is empty if the container's `python3` did not answer."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    system: Annotated[str, StringConstraints(max_length=200)] = ""
    python: PythonTarget | None = None
    node: str = ""
    """Node's version, or nothing if there is no `node`."""
    python_packages: dict[str, str] = {}
    """The version of each."""
    npm_packages: frozenset[str] = frozenset()
    programs: tuple[str, ...] = ()
    search_paths: dict[str, str] = {}

    @field_validator("python_packages")
    @classmethod
    def _normalise(cls, versions: dict[str, str]) -> dict[str, str]:
        return {re.sub(r"[-_.]+", "-", name).lower(): it for name, it in versions.items()}

    def has(self, need: Need) -> bool:
        """Whether the container has the program or package. Only Python's versions are compared."""
        known = {"python": self.python_packages, "npm": self.npm_packages, "program": self.programs}
        if need.name not in known[need.kind]:
            return False
        if need.kind != "python" or need.requirement == need.name:
            return True
        return _parsed(need).specifier.contains(self.python_packages[need.name], prereleases=True)

    def calls_for(self, need: Need) -> bool:
        """Whether the need holds here. A marker may keep it for another system or Python."""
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


def _parsed(need: Need) -> "Requirement":
    from packaging.requirements import Requirement  # Slow to import, and most needs are bare names.

    return Requirement(need.requirement.partition(" --hash=")[0])


async def probe_runtime(sandbox: Sandbox, needs: Iterable[Need] = ()) -> Runtime:
    """Ask the container about itself, and about the programs and npm packages among `needs`."""
    wanted = {(need.kind, need.name): None for need in needs}
    programs = [name for kind, name in wanted if kind == "program"]
    request = {
        "programs": list(dict.fromkeys([*COMMON_PROGRAMS, *programs])),
        "npm_packages": [name for kind, name in wanted if kind == "npm"],
    }
    answer = await run_script(sandbox, "probe", request)
    try:
        return Runtime.model_validate_json(answer.stdout.rpartition(b"\n")[2])
    except ValidationError:
        return Runtime()
