"""Which Python a container has, so that the host can choose wheels for it."""

import shlex
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from skillkit.errors import SandboxError
from skillkit.sandbox import Sandbox
from skillkit.sandbox.capture import capture

LONGEST_ANSWER = 1 << 16
# The minor versions of glibc for which uv has a manylinux target.
MANYLINUX = (17, 28, *range(31, 41))

_PROBE = """
import json, os, platform, sys
library, release = platform.libc_ver()
print(json.dumps({
    "implementation": sys.implementation.name,
    "version": "%d.%d.%d" % sys.version_info[:3],
    "system": sys.platform,
    "machine": platform.machine(),
    "glibc": int(release.split(".")[1]) if library == "glibc" else None,
    "search_paths": {k: v for k, v in os.environ.items() if k in ("PATH", "PYTHONPATH")},
}))
"""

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
    search_paths: dict[str, str] = {}

    @property
    def platform(self) -> str:
        """The newest of uv's targets whose wheels run here."""
        if self.system == "darwin":
            return f"{self.machine.replace('arm64', 'aarch64')}-apple-darwin"
        if self.glibc is None:
            return f"{self.machine}-unknown-linux-musl"
        fitting = max((minor for minor in MANYLINUX if minor <= self.glibc), default=MANYLINUX[0])
        return f"{self.machine}-manylinux_2_{fitting}"


async def probe_python(sandbox: Sandbox) -> PythonTarget:
    answer = await capture(sandbox, f"python3 -I -S -c {shlex.quote(_PROBE)}", limit=LONGEST_ANSWER)
    try:
        return PythonTarget.model_validate_json(answer.stdout)
    except ValidationError as error:
        raise SandboxError(
            "cannot tell which Python the container has, so no packages can be chosen for it",
            hint="Use an image with python3 on its PATH.",
        ) from error
