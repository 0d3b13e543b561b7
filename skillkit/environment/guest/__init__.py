"""Scripts that run inside the container, on sh or the standard library of Python 3.8 or later."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path

from skillkit.sandbox import Sandbox
from skillkit.sandbox.capture import Captured, capture

LONGEST_ANSWER = 1 << 18


def source_of(file: str) -> str:
    return Path(__file__).with_name(file).read_text(encoding="utf-8")


async def run_script(sandbox: Sandbox, name: str, request: Mapping[str, object]) -> Captured:
    """Run one of this package's scripts, which reads `request` on stdin and prints its answer."""
    command = f"python3 -I -B -c {shlex.quote(source_of(f'{name}.py'))} 2>&1"
    return await capture(
        sandbox, command, limit=LONGEST_ANSWER, stdin=[json.dumps(request).encode()]
    )
