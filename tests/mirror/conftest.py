from contextlib import AsyncExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest
from uv import find_uv_bin

from skillkit.environment.mirror.attach import package_mirror
from skillkit.sandbox import Mount, SandboxSpec, open_sandbox
from tests.sandbox.commands import run
from tests.support import needs


class Container:
    """A sandbox with pip, uv and the mirror."""

    def __init__(self, sandbox, log):
        self.sandbox, self.log = sandbox, log

    async def output(self, command):
        result = await run(self.sandbox, f"set -e; {command}")
        assert result.exit_code == 0, result.stdout + result.stderr
        return result.stdout

    async def get(self, url, options=""):
        """Return the status, and the whole reply with its head."""
        reply = await self.output(f'curl -si --path-as-is {options} "{url}" | cat -v')
        return int(reply.split()[1]), reply


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


@pytest.fixture
async def sandbox(workspace):
    needs.program("bwrap")
    pip = find_spec("pip") or needs.unavailable("pip is not installed")
    mounts = [
        Mount(Path(find_uv_bin()), "/opt/tools/uv"),
        Mount(Path(pip.origin).parent, "/opt/tools/pip"),
    ]
    env = {"PYTHONPATH": "/opt/tools:/tmp/site", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    spec = SandboxSpec(workspace=workspace, mounts=mounts, env=env)
    async with open_sandbox(spec, backend="bubblewrap") as opened:
        yield opened


@pytest.fixture
async def mirrored(sandbox, package_settings):
    """Call it once the settings are made, since the mirror reads them when it opens."""
    async with AsyncExitStack() as stack:

        async def start():
            log = []
            await stack.enter_async_context(package_mirror(sandbox, report=log.append))
            return Container(sandbox, log)

        yield start
