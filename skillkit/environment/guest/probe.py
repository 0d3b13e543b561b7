"""Report the container's system, interpreters, packages and programs, one fact to a line.

Its arguments are things to look for, each as `program:NAME` or `npm:NAME`. Every run waits for
this script, so it imports nothing that Python has not loaded: `json` would double its time.
"""

# ruff: noqa: PTH112, PTH123, PTH208
from __future__ import annotations

import os
import sys


def report(*fields: object) -> None:
    line = "\t".join(" ".join(str(field).split()) for field in fields)
    sys.stdout.buffer.write(f"{line}\n".encode(errors="replace"))


def system_name() -> str:
    try:
        with open("/etc/os-release", encoding="utf-8", errors="replace") as lines:
            names = [line[12:].strip("\"'\n") for line in lines if line.startswith("PRETTY_NAME=")]
    except OSError:
        names = []
    return names[0] if names else os.uname().sysname


def glibc_minor_version() -> str:
    try:
        return str(os.confstr("CS_GNU_LIBC_VERSION")).split(".")[1]
    except (ValueError, OSError, IndexError):
        return ""


def python_packages() -> dict[str, str]:
    folders = (each for each in sys.path if os.path.isdir(each) and os.access(each, os.R_OK))
    names = (name for folder in folders for name in os.listdir(folder))
    records = (name for name in names if name.endswith((".dist-info", ".egg-info")))
    parts = [(name.rpartition(".")[0] + "-").split("-") for name in records]
    return {name: version for name, version, *_ in reversed(parts)}


def has_npm_package(name: str) -> bool:
    folders = filter(None, os.environ.get("NODE_PATH", "").split(":"))
    return any(os.path.isdir(f"{folder}/{name}") for folder in folders)


def has_program(name: str) -> bool:
    paths = (f"{folder}/{name}" for folder in os.environ.get("PATH", "").split(":"))
    return any(os.access(path, os.X_OK) and not os.path.isdir(path) for path in paths)


def main() -> None:
    report("system", "name", system_name()[:200])
    report("python", "implementation", sys.implementation.name)
    report("python", "version", ".".join(map(str, sys.version_info[:3])))
    report("python", "system", sys.platform)
    report("python", "machine", os.uname().machine)
    report("python", "glibc", glibc_minor_version())
    for name, version in python_packages().items():
        report("python_packages", name, version)
    for kind, _, name in (argument.partition(":") for argument in sys.argv[1:]):
        if has_npm_package(name) if kind == "npm" else has_program(name):
            report(kind, name, "")
    for name in ("PATH", "PYTHONPATH", "NODE_PATH"):
        report("search_paths", name, os.environb.get(name.encode(), b"").hex())


if __name__ == "__main__":
    main()
