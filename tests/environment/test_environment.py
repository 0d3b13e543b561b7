"""Installed packages, as commands in a real sandbox see them."""

import os

import pytest

from skillkit.provision import environment_for
from skillkit.sandbox import SandboxSpec, open_sandbox
from tests.support.containers import isolation_for
from tests.support.wheels import write_wheel

pytestmark = pytest.mark.anyio

GREETER = {
    "greeter.py": "def main(): print('hello')",
    "greeter-1.0.dist-info/entry_points.txt": "[console_scripts]\ngreet = greeter:main\n"
    "cat = greeter:main\n",
}


@pytest.fixture
def _private_umask():
    earlier = os.umask(0o077)
    yield
    os.umask(earlier)


async def printed(sandbox, command):
    process = await sandbox.start(command)
    data = b""
    while output := await process.read():
        data += output.data
    return data.decode()


@pytest.mark.usefixtures("_private_umask")
@pytest.mark.parametrize("backend", ["bubblewrap", "podman", "none"])
async def test_packages_can_be_imported_and_run_but_not_changed(wheels, tmp_path, backend):
    write_wheel(wheels, "greeter", files=GREETER)
    spec = SandboxSpec(workspace=tmp_path, image=isolation_for(backend).image)
    environment = await environment_for(["greeter"], spec, backend)
    async with open_sandbox(environment.added_to(spec), backend=backend) as sandbox:
        assert await printed(sandbox, "python3 -c 'import greeter; greeter.main()'") == "hello\n"
        assert await printed(sandbox, "greet") == "hello\n"
        assert await printed(sandbox, "echo own | cat") == "own\n"
        if backend != "none":
            assert "Read-only" in await printed(sandbox, "touch /opt/packages/greeter.py")


async def test_no_requirements_need_no_sandbox(tmp_path):
    spec = SandboxSpec(workspace=tmp_path, mounts=())
    assert (await environment_for([], spec, "no such backend")).added_to(spec) == spec
