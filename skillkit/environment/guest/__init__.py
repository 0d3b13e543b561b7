"""Scripts that run inside the container, on the standard library of Python 3.8 or later."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path

from skillkit.sandbox import Sandbox
from skillkit.sandbox.capture import Captured, capture

LONGEST_ANSWER = 1 << 18


async def run_script(sandbox: Sandbox, name: str, request: Mapping[str, object]) -> Captured:
    """Run one of this package's scripts, which reads `request` on stdin and prints its answer."""
    source = Path(__file__).with_name(f"{name}.py").read_text(encoding="utf-8")
    command = f"python3 -I -B -c {shlex.quote(source)} 2>&1"
    return await capture(
        sandbox, command, limit=LONGEST_ANSWER, stdin=[json.dumps(request).encode()]
    )
