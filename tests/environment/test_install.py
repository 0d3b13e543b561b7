"""The real installer, with wheels that the tests write."""

import asyncio
import hashlib
import io
import platform
import shutil
import tarfile

import pytest
from pydantic import ValidationError

from skillkit.environment.runtime import PythonTarget
from skillkit.environment.wheels import provision
from skillkit.errors import BundleError, SandboxError
from tests.support.wheels import write_wheel

pytestmark = pytest.mark.anyio


def target(**changes):
    fields = {"implementation": "cpython", "system": "linux", "machine": "x86_64", "glibc": 36}
    return PythonTarget(**{**fields, "version": platform.python_version(), **changes})


def modules(folder):
    return sorted(path.stem for path in folder.glob("*.py"))


async def test_an_environment_is_built_once_and_then_needs_no_index(wheels):
    write_wheel(wheels, "top", requires=["base"])
    write_wheel(wheels, "base")
    with pytest.raises(SandboxError, match="not in the cache"):
        await provision(["top"], target(), offline=True)
    (folder,) = set(await asyncio.gather(*(provision(["top"], target()) for _ in range(3))))
    assert modules(folder) == ["base", "top"]
    shutil.rmtree(wheels)
    assert await provision(["Top "], target(), offline=True) == folder


async def test_wheels_and_markers_follow_the_container_not_the_host(wheels):
    markers = ["arm; platform_machine == 'aarch64'", "old; python_version < '3.10'"]
    for tag, module in [
        ("cp39-cp39-musllinux_1_2_aarch64", "for_alpine"),
        ("py3-none-manylinux_2_28_x86_64", "for_debian"),
    ]:
        write_wheel(wheels, "native", tag=tag, files={f"{module}.py": ""}, requires=markers)
    write_wheel(wheels, "arm")
    write_wheel(wheels, "old")
    alpine = target(version="3.9.20", machine="aarch64", glibc=None)
    assert modules(await provision(["native"], alpine)) == ["arm", "for_alpine", "old"]
    assert modules(await provision(["native"], target(glibc=41))) == ["for_debian"]
    with pytest.raises(SandboxError, match="manylinux_2_17"):
        await provision(["native"], target(glibc=27))


async def test_nothing_in_a_wheel_runs_on_the_host(wheels, tmp_path):
    code = f"import os; os.mkdir({str(tmp_path / 'ran')!r})\n"
    names = ["eager.py", "eager.pth", "sitecustomize.py", "compileall.py", "py_compile.py"]
    write_wheel(wheels, "eager", files=dict.fromkeys(names, code))
    folder = await provision(["eager"], target())
    assert list(folder.glob("__pycache__/eager.*.pyc"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("requirement", ["source", "pointer"])
async def test_source_is_never_built_even_when_a_wheel_names_it(
    wheels, tmp_path, skillkit_home, requirement
):
    archive = wheels / "source-1.0.tar.gz"
    files = {
        "pyproject.toml": '[build-system]\nrequires=[]\nbuild-backend="b"\nbackend-path=["."]',
        "b.py": f"import os; os.mkdir({str(tmp_path / 'ran')!r})",
    }
    with tarfile.open(archive, "w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"source-1.0/{name}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    write_wheel(wheels, "pointer", requires=[f"source @ {archive.as_uri()}"])
    with pytest.raises(SandboxError, match="Only wheels are installed"):
        await provision([requirement], target())
    assert not (tmp_path / "ran").exists()
    assert [path.suffix for path in skillkit_home.glob("cache/environments/*")] in ([], [".lock"])


async def test_hashes_are_checked(wheels):
    digest = hashlib.sha256(write_wheel(wheels, "pinned").read_bytes()).hexdigest()
    assert modules(await provision([f"pinned==1.0 --hash=sha256:{digest}"], target())) == ["pinned"]
    with pytest.raises(SandboxError, match="Hash mismatch"):
        await provision([f"pinned==1.0 --hash=sha256:{'0' * 64}"], target())


async def test_a_project_cannot_choose_the_index(wheels, tmp_path, monkeypatch):
    write_wheel(wheels, "tool", "1.0")
    (tmp_path / "uv").mkdir()
    (wheels / "uv.toml").rename(tmp_path / "uv" / "uv.toml")
    monkeypatch.delenv("UV_CONFIG_FILE")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    write_wheel(tmp_path, "tool", "2.0")
    (tmp_path / "uv.toml").write_text(f'find-links = ["{tmp_path}"]')
    monkeypatch.chdir(tmp_path)
    assert "1.0" in (await provision(["tool"], target())).joinpath("tool.py").read_text()


async def test_callers_cannot_pass_options_either(wheels):
    with pytest.raises(BundleError, match="does not name a package"):
        await provision(["--no-binary :all:"], target())


def test_what_a_container_says_of_itself_is_checked():
    with pytest.raises(ValidationError):
        target(machine="x86_64 --no-binary")
