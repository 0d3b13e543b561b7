"""Say which resource limits a backend can enforce, and turn them into the kernel's rlimits."""

import os
import re
import sys
from dataclasses import dataclass
from typing import Literal

from skillkit.sandbox.protocol import Limits

Scope = Literal["container", "process"]

# Linux's numbers, since a container runs Linux whatever the host runs. macOS shares the first.
RLIMIT_FSIZE = 1
RLIMIT_DATA = 2  # Not RLIMIT_AS: Node and Go reserve far more addresses than they use.
RLIMIT_NPROC = 6


@dataclass(frozen=True, kw_only=True)
class Enforcement:
    """Each field says what a limit is counted over. `None` means that it is not enforced."""

    memory: Scope | None = "process"
    processes: Scope | None = None
    file_size: Scope | None = "process"


def in_namespaces() -> Enforcement:
    """Return what bubblewrap can enforce.

    Linux exempts root from RLIMIT_NPROC, and before 5.14 counted all of a user's processes.
    """
    kernel = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]
    return Enforcement(processes="container" if os.getuid() and kernel >= [5, 14] else None)


def on_host() -> Enforcement:
    return Enforcement(memory="process" if sys.platform == "linux" else None)


def rlimits(limits: Limits, enforcement: Enforcement, *, cgroup: bool = False) -> dict[int, int]:
    """Return the rlimits for each command. With `cgroup`, the engine counts the processes."""
    wanted = {
        RLIMIT_FSIZE: limits.file_size,
        RLIMIT_DATA: limits.memory if enforcement.memory == "process" else None,
        RLIMIT_NPROC: limits.processes if enforcement.processes and not cgroup else None,
    }
    return {resource: value for resource, value in wanted.items() if value is not None}
