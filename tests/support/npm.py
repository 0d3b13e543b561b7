"""Libraries from npm that tests use, each installed once into the user's cache."""

import subprocess

import platformdirs
from filelock import FileLock

from tests.support import needs


def installed(package):
    """Return the folder whose `node_modules` has `package`, which names its exact version."""
    home = platformdirs.user_cache_path("skillkit-tests") / package
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{home}.lock"):
        if not (home / "package-lock.json").exists():
            install = [needs.program("npm"), "install", "--prefix", home, "--ignore-scripts"]
            subprocess.run([*install, "--no-audit", "--no-fund", package], check=True)
    return home
