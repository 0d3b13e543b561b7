"""Makes the virtual environment in which commands find packages and install more.

It lies on top of the container's own Python, whose packages stay importable. `venv` is not used:
it is slow to import, and Debian ships it apart from Python.
"""

# ruff: noqa: PTH103, PTH107, PTH123, PTH211
from __future__ import annotations

import json
import os
import site
import sys

PIP = """\
python=${0%/*}/python
"$python" -c 'import pip' 2>/dev/null && exec "$python" -m pip "$@"
exec "${0%/*}/uv" pip "$@" --python "$python"
"""
UV = """\
$HOSTS_UV --version >/dev/null 2>&1 && exec $HOSTS_UV "$@"
python=${0%/*}/python
# The host's uv cannot run here, so the index's takes the place of this script.
"$python" -m pip install --quiet uv >&2 && exec "$python" -m uv "$@"
"""
UVX = 'exec "${0%/*}/uv" tool run "$@"\n'
NPM = """\
npm=$(PATH=${PATH#*"${0%/*}":} command -v npm) || { echo "npm: command not found" >&2; exit 127; }
# npm takes the nearest folder that has a node_modules for the project, and the root has one.
case $1 in install | i | add) [ "$("$npm" prefix "$@")" != / ] || mkdir node_modules ;; esac
exec "$npm" "$@"
"""


def clear(path: str) -> None:
    """Remove what an earlier container left at `path`, and make the folder that holds it."""
    os.makedirs(path.rpartition("/")[0], exist_ok=True)
    if os.path.lexists(path):
        os.remove(path)


def write(path: str, text: str, mode: int = 0o644) -> None:
    clear(path)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "w", encoding="utf-8") as file:
        file.write(text)


def path_file(folders: list[str]) -> str:
    """The text of a .pth file. Unlike PYTHONPATH, no command can replace it by accident."""
    return "".join(f"import site; site.addsitedir({folder!a})\n" for folder in folders)


def main() -> None:
    request = json.load(sys.stdin)
    venv, provided = request["venv"], request["packages"]
    name = "python{}.{}".format(*sys.version_info)
    python = os.path.realpath(sys.executable)
    home = python.rpartition("/")[0]
    version = ".".join(map(str, sys.version_info[:3]))
    write(
        f"{venv}/pyvenv.cfg",
        f"home = {home}\ninclude-system-site-packages = true\nversion = {version}\n",
    )
    for alias in ("python", "python3", name):
        clear(f"{venv}/bin/{alias}")
        os.symlink(python, f"{venv}/bin/{alias}")
    # An image's python3 may itself be a virtual environment's.
    inherited = site.getsitepackages([sys.prefix]) if sys.prefix != sys.base_prefix else []
    write(f"{venv}/lib/{name}/site-packages/skillkit.pth", path_file(provided + inherited))
    # This one serves a script that names the interpreter by its own path.
    write(f"{site.getusersitepackages()}/skillkit.pth", path_file(provided))

    uv = UV.replace("$HOSTS_UV", request["uv"])
    commands = {"pip": PIP, "pip3": PIP, "uv": uv, "uvx": UVX}
    clear(f"{venv}/bin/npm")
    if request["root_node_modules"]:
        commands["npm"] = NPM
    for command, script in commands.items():
        write(f"{venv}/bin/{command}", f"#!/bin/sh\n{script}", 0o755)
    os.makedirs(request["npm_prefix"] + "/lib/node_modules", exist_ok=True)


if __name__ == "__main__":
    main()
