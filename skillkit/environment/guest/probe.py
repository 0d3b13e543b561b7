"""Reports the container's system, interpreters, packages and programs.

Every run waits for this script, so it keeps to modules that load quickly.
"""

# ruff: noqa: PTH112, PTH123, PTH208
from __future__ import annotations

import json
import os
import sys


def system_name() -> str:
    try:
        with open("/etc/os-release", encoding="utf-8", errors="replace") as lines:
            names = [line[12:].strip("\"'\n") for line in lines if line.startswith("PRETTY_NAME=")]
    except OSError:
        names = []
    return names[0] if names else os.uname().sysname


def glibc_minor_version() -> int | None:
    try:
        return int(str(os.confstr("CS_GNU_LIBC_VERSION")).split(".")[1])
    except (ValueError, OSError, IndexError):
        return None


def entries(folders: list[str]) -> list[str]:
    readable = (each for each in folders if os.path.isdir(each) and os.access(each, os.R_OK))
    return [name for folder in readable for name in os.listdir(folder)]


def python_packages() -> dict[str, str]:
    records = (name for name in entries(sys.path) if name.endswith((".dist-info", ".egg-info")))
    parts = [(name.rpartition(".")[0] + "-").split("-") for name in records]
    return {name: version for name, version, *_ in reversed(parts)}


def has_npm_package(name: str) -> bool:
    folders = filter(None, os.environ.get("NODE_PATH", "").split(":"))
    return any(os.path.isdir(f"{folder}/{name}") for folder in folders)


def has_program(name: str) -> bool:
    paths = (f"{folder}/{name}" for folder in os.get_exec_path())
    return any(os.access(path, os.X_OK) and not os.path.isdir(path) for path in paths)


def node_version() -> str:
    if not has_program("node"):
        return ""
    read, write = os.pipe()
    actions = [
        (os.POSIX_SPAWN_DUP2, write, 1),
        (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
    ]
    os.posix_spawnp("node", ["node", "--version"], os.environ, file_actions=actions)
    os.close(write)
    return os.read(read, 40).decode("ascii", "replace").strip().lstrip("v")


def main() -> None:
    wanted = json.load(sys.stdin)
    report = {
        "system": system_name(),
        "python": {
            "implementation": sys.implementation.name,
            "version": ".".join(map(str, sys.version_info[:3])),
            "system": sys.platform,
            "machine": os.uname().machine,
            "glibc": glibc_minor_version(),
        },
        "node": node_version(),
        "python_packages": python_packages(),
        "npm_packages": list(filter(has_npm_package, wanted["npm_packages"])),
        "programs": list(filter(has_program, wanted["programs"])),
        "search_paths": {
            name: os.environ.get(name, "") for name in ("PATH", "PYTHONPATH", "NODE_PATH")
        },
    }
    sys.stdout.write("\n" + json.dumps(report))


if __name__ == "__main__":
    main()
