"""The host's programs and the user's interpreters, in bubblewrap."""

import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from skillkit.sandbox import Mount, SandboxSpec, open_sandbox
from skillkit.sandbox.host.install_hints import how_to_get
from skillkit.sandbox.host.interpreters import choose_interpreter, pick_node, pick_python
from tests.sandbox.commands import run
from tests.support import needs

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def no_version_managers(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("PYENV", "NVM", "ASDF", "MISE", "CONDA", "MAMBA", "UV_", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("RUSTUP_HOME", raising=False)
    monkeypatch.delenv("PLAYWRIGHT_BROWSERS_PATH", raising=False)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def program(path, says):
    return write(path, f"#!/bin/sh\necho {says}\n")


def python_at(prefix, version="3.12"):
    """Lay out an installation whose `python` says where it is, if it can read its library."""
    library = write(prefix / f"lib/python{version}/os.py", f"{prefix.name}\n")
    write(prefix / f"bin/python{version}", f"#!/bin/sh\ncat '{library}'\n")
    (prefix / "bin/python3").symlink_to(f"python{version}")
    write(prefix / "pip.conf", "SECRET")
    return prefix


def node_at(prefix):
    program(prefix / "bin/node", prefix.name)
    program(prefix / "lib/node_modules/npm/cli", f"npm of {prefix.name}")
    (prefix / "bin/npm").symlink_to("../lib/node_modules/npm/cli")
    write(prefix / "etc/npmrc", "SECRET")
    return prefix


def venv_at(folder, python):
    write(folder / "pyvenv.cfg", f"home = {python.parent}\n")
    (folder / "bin").mkdir()
    (folder / "bin/python").symlink_to(python)
    return folder


async def output(spec, command):
    needs.program("bwrap")
    async with open_sandbox(spec, backend="bubblewrap") as sandbox:
        result = await run(sandbox, command)
    return result.stdout + result.stderr


async def test_venvs_work_on_each_managers_python(spec, user_home):
    places = [
        ".pyenv/versions/3.12.1",
        ".local/share/uv/python/cpython-3.12.2-linux",
        ".asdf/installs/python/3.12.3",
        ".local/share/mise/installs/python/3.12.4",
        "miniconda3/envs/science",
    ]
    pythons = [python_at(user_home / place) / "bin/python3" for place in places]
    # uv also names an installation through a link to its folder, and from ~/.local/bin.
    (minor := pythons[1].parents[2] / "cpython-3.12-linux").symlink_to(pythons[1].parents[1])
    (user_home / ".local/bin").mkdir()
    (linked := user_home / ".local/bin/python3.12").symlink_to(pythons[1])
    for number, python in enumerate([*pythons, minor / "bin/python3", linked]):
        venv_at(spec.workspace / f"part{number}/.venv", python)
    python_at(user_home / ".pyenv/versions/3.13.0", "3.13")
    command = f"for p in */.venv/bin/python; do $p; done; grep -r -e SECRET -e 3.13.0 {user_home}"
    names = [Path(place).name for place in places]
    assert (await output(spec, command)).split() == [*names, names[1], names[1]]


@pytest.mark.parametrize("mode", ["workspace-write", "read-only"])
async def test_a_deep_venv_that_was_made_through_a_link(spec, user_home, tmp_path, mode):
    (tmp_path / "link").symlink_to(spec.workspace)
    python = python_at(user_home / ".pyenv/versions/3.12.1") / "bin/python3"
    venv = venv_at(tmp_path / "link/services/api/.venv", python)
    write(venv / "bin/activate", f'VIRTUAL_ENV="{venv}"\n')
    write(venv / "bin/pip", f"#!{venv}/bin/python\n")
    assert await output(replace(spec, mode=mode), "services/api/.venv/bin/pip") == "3.12.1\n"


async def test_a_real_venv_above_the_workspace_is_read_only(tmp_path):
    project = tmp_path / "project"
    workspace = write(project / "src/a.py").parent
    write(project / ".env", "SECRET")
    make = [choose_interpreter().executable, "-m", "venv", "--without-pip", project / ".venv"]
    subprocess.run(make, check=True)
    write(project / ".venv/pip.conf", "SECRET")
    command = (
        ". ../.venv/bin/activate; python -c 'import sys; print(sys.prefix)';"
        "grep -rw SECRET ..; touch ../.venv/lib/x 2>/dev/null && echo changed"
    )
    spec = SandboxSpec(workspace=workspace)
    assert await output(spec, command) == f"{project}/.venv\n"
    assert "No such file" in await output(replace(spec, host_paths=False), f"ls {project}/.venv")


async def test_a_projects_files_gain_nothing(tmp_path, user_home):
    keys = write(user_home / ".ssh/id", "SECRET").parent
    unknown = python_at(tmp_path / "another-tenant")
    workspace = tmp_path / "project/src"
    ran = tmp_path / "ran"
    targets = [keys / "id", Path("/"), unknown / "bin/python3", Path("python"), Path("x" * 300)]
    targets.append(write(workspace / "bin/python3.12", f"#!/bin/sh\ntouch {ran}\n"))
    for number, target in enumerate(targets):
        venv_at(workspace / f"venv{number}", target)
    (workspace.parent / ".venv").symlink_to(venv_at(user_home / "private", keys / "id"))
    (venv_at(workspace.parent / "venv", keys / "id") / "lib").symlink_to(keys)
    write(workspace / ".python-version", f"../../.ssh\n{unknown}\n")
    os.mkfifo(workspace / ".nvmrc")
    (workspace / ".tool-versions").symlink_to("/dev/zero")
    command = f"ls -d {user_home} {unknown} ../*venv/lib 2>/dev/null; python -c 'print(1)'"
    assert await output(SandboxSpec(workspace=workspace), command) == "1\n"
    assert not ran.exists()


async def test_commands_get_the_projects_versions(spec, user_home):
    program(python_at(user_home / ".pyenv/versions/3.6.15", "3.6") / "bin/pip", "its pip")
    node_at(user_home / ".nvm/versions/node/v18.2.0")
    write(spec.workspace.parent / ".python-version", "3.6\n")
    write(spec.workspace / ".nvmrc", "18\n")
    command = f"python; python3; pip; node; bash -lc npm; grep -r SECRET {user_home}"
    assert await output(spec, command) == "3.6.15\n3.6.15\nits pip\nv18.2.0\nnpm of v18.2.0\n"


async def test_the_users_path_picks_node_and_an_activated_venv(spec, user_home, monkeypatch):
    python = python_at(user_home / ".pyenv/versions/3.12.1") / "bin/python3"
    venv = venv_at(spec.workspace / ".venv", python)
    node = node_at(user_home / "tools/v22.1.0")
    monkeypatch.setenv("PATH", f"{venv}/bin:{node}/bin", prepend=os.pathsep)
    assert await output(spec, "python; node") == "3.12.1\nv22.1.0\n"


async def test_a_pyenv_virtualenv_can_be_named(spec, user_home):
    base = python_at(user_home / ".pyenv/versions/3.12.1")
    venv = venv_at(base / "envs/shop", base / "bin/python3")
    (base.parent / "shop").symlink_to(venv)
    write(spec.workspace / ".python-version", "shop\n")
    assert await output(spec, "which python; python") == f"{base.parent}/shop/bin/python\n3.12.1\n"


@pytest.mark.parametrize("place", [".", ".pyenv/versions/3.12.1/lib/python3.12/mine"])
async def test_a_workspace_may_hold_its_python_or_lie_in_it(user_home, place):
    python_at(user_home / ".pyenv/versions/3.12.1")
    workspace = write(user_home / place / ".python-version", "3.12.1").parent
    assert await output(SandboxSpec(workspace=workspace), "touch new && python") == "3.12.1\n"
    assert (workspace / "new").exists()


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (".nvmrc", b"v18.9.0", "v18.9.0"),
        (".nvmrc", b"\xef\xbb\xbf# ours\r\n18\r\n", "v18.10.0"),
        (".nvmrc", "v18.9\r\n".encode("utf-16"), "v18.9.0"),
        (".nvmrc", b"lts/*", "v18.10.0"),
        (".node-version", b"18.x", "v18.10.0"),
        (".tool-versions", b"ruby 3\nnodejs 7.0.0 18.9.0 # or newer\n", "v18.9.0"),
        ("mise.toml", b'[tools]\nnode = [{version = "18"}]\n', "v18.10.0"),
    ],
)
def test_version_files_are_read_as_their_managers_do(workspace, user_home, name, content, expected):
    for version in ("v18.9.0", "v18.10.0", "v180.0.0"):
        node_at(user_home / ".nvm/versions/node" / version)
    write(user_home / ".nvm/alias/lts/*", "lts/hydrogen\n")
    write(user_home / ".nvm/alias/lts/hydrogen", "v18.10.0\n")
    (workspace / name).write_bytes(content)
    assert pick_node([workspace]).name == expected


def test_only_a_project_can_pick_an_old_python(workspace, user_home):
    python_at(user_home / ".asdf/installs/python/3.9.1", "3.9")
    write(user_home / ".tool-versions", "python 3.9.1\n")
    assert pick_python([workspace]) is None
    shutil.copy(user_home / ".tool-versions", workspace)
    assert pick_python([workspace]).version == (3, 9, 1)


def test_a_missing_version_is_reported_but_not_repeated(workspace, caplog):
    write(workspace / ".python-version", "SECRET\n")
    assert pick_python([workspace]) is None
    assert ".python-version names a version of Python that is not installed" in caplog.text
    assert "SECRET" not in caplog.text


async def test_mounted_folders_keep_their_place_on_path(spec, tmp_path, monkeypatch):
    early, late = (program(tmp_path / name / "bin/id", name).parent for name in ("early", "late"))
    program(late / "extra", "extra")
    monkeypatch.setenv("PATH", f"{early}:{tmp_path}/unmounted:/usr/bin:{late}")
    mounts = [Mount(folder, str(folder)) for folder in (early, late.parent)]
    said = await output(replace(spec, mounts=mounts), "id; extra; echo $PATH")
    assert said.startswith("early\nextra\n")
    assert said.endswith(f"/sbin:{late}\n")
    assert "unmounted" not in said


async def test_playwrights_browsers_are_shown_without_its_profiles(spec, user_home):
    program(user_home / ".cache/ms-playwright/chromium-1187/chrome", "browser")
    write(user_home / ".cache/ms-playwright/mcp-chrome/Cookies", "SECRET")
    command = "cd ~/.cache; touch mine; ls ms-playwright; ms-playwright/*/chrome"
    assert await output(spec, command) == "chromium-1187\nbrowser\n"


async def test_the_advised_mounts_make_a_program_run(spec, user_home, monkeypatch):
    python = python_at(user_home / ".pyenv/versions/3.12.1") / "bin/python3"
    venv = venv_at(user_home / ".local/share/pipx/venvs/lint", python)
    (commands := user_home / ".local/bin").mkdir()
    (commands / "lint").symlink_to(write(venv / "bin/lint", f"#!{venv}/bin/python\n"))
    rustup = write(user_home / ".cargo/bin/rustup", "#!/bin/sh\ncat ~/.rustup/toolchain\n")
    write(user_home / ".rustup/toolchain", "stable\n")
    rustup.with_name("cargo").symlink_to("rustup")
    monkeypatch.setenv("PATH", f"{commands}:{rustup.parent}", prepend=os.pathsep)
    assert how_to_get("cargo") == f"pass --mount {rustup.parent} --mount {user_home}/.rustup"
    folders = f"{how_to_get('lint')} {how_to_get('cargo')}".split()
    mounts = [Mount(Path(word), word) for word in folders if word.startswith("/")]
    assert await output(replace(spec, mounts=mounts), "lint; cargo") == "3.12.1\nstable\n"


@pytest.mark.parametrize(
    ("manager", "name", "expected"),
    [
        ("apt-get", "soffice", "sudo apt-get install libreoffice"),
        ("dnf", "pdftoppm", "sudo dnf install poppler-utils"),
        ("pacman", "pdftoppm", "sudo pacman -S poppler"),
        ("other", "rg", "install your system's ripgrep package"),
        ("apk", "rare", "install the package that provides rare, or pass --mount with its folder"),
        ("apk", "x; rm \x1b[2J", "install it with your system's package manager"),
        ("apk", "../apk", "install it with your system's package manager"),
    ],
)
def test_a_program_that_the_host_lacks(tmp_path, monkeypatch, manager, name, expected):
    monkeypatch.setenv("PATH", str(write(tmp_path / manager).parent))
    assert how_to_get(name) == expected


SERVE = "python3 -m http.server 8000 >/dev/null 2>&1 & until : </dev/tcp/127.0.0.1/8000; do :; done"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("java", "echo 'class A { public static void main(String[] a) {} }' >A.java; java A.java"),
        ("mvn", "mvn -v"),
        ("soffice", "echo a >a.txt; soffice --headless --convert-to pdf a.txt; test -s a.pdf"),
        (
            "chromium",
            f"echo hello >index.html; {{ {SERVE}; }} 2>/dev/null;"
            "chromium --headless --dump-dom http://127.0.0.1:8000 | grep hello",
        ),
    ],
)
async def test_programs_with_settings_in_etc_run(spec, name, command):
    needs.program(name)
    assert (await output(spec, f"({command}) >log 2>&1; echo $?")) == "0\n"
