"""Tell the user how to get a working sandbox on this machine."""

import shutil
import sys
from pathlib import Path

from skillkit.errors import SandboxError
from skillkit.files import ON_WINDOWS

WSL_HINT = "Run it in WSL 2 (`wsl --install`), with Docker Desktop, podman or bubblewrap."
UNCONFINED = "To run commands with no sandbox at all, pass --sandbox none."

INSTALL_COMMANDS = {
    "apt-get": "apt-get install",
    "dnf": "dnf install",
    "pacman": "pacman -S",
    "zypper": "zypper install",
    "apk": "apk add",
}

# What bubblewrap's message mentions when the kernel refuses it.
REFUSALS = ("namespace", "uid map", "RTM_NEW", "Operation not permitted", "make / slave")


def package_manager() -> str | None:
    return next(filter(shutil.which, INSTALL_COMMANDS), None)


def how_to_install(backend: str) -> str:
    if backend == "docker":
        return f"Install Docker Desktop or Docker Engine. {UNCONFINED}"
    if sys.platform == "darwin":
        return f"Install it: brew install podman && podman machine init --now. {UNCONFINED}"
    if manager := package_manager():
        return f"Install it: sudo {INSTALL_COMMANDS[manager]} {backend}. {UNCONFINED}"
    return f"Install your system's {backend} package. {UNCONFINED}"


def how_to_start_engine(name: str, message: str) -> str:
    """Return a hint for the error `message` that podman or docker printed."""
    message = message.lower()
    if "python3" in message:
        return "Choose an image with python3 (3.8 or later) on its PATH."
    if "mounts denied" in message or "statfs" in message or "source path" in message:
        return f"Share that folder with {name}'s virtual machine, or work in your home folder."
    if "permission denied" in message and "sock" in message:
        return f"Your user may not use {name}'s socket. Set up rootless {name}, or join its group."
    if "connect" in message:
        start = "Run `podman machine start`" if name == "podman" else "Start Docker"
        return f"{start}, then run again."
    return f"Check that `{name} run` works by itself. docs/sandbox.md lists what skillkit needs."


def how_to_start(message: str, root: Path = Path("/")) -> str:
    """Return a hint for the error that bubblewrap printed, on the system at `root`."""

    def setting(name: str) -> str:
        try:
            return (root / "proc/sys" / name.replace(".", "/")).read_text().strip()
        except OSError:
            return ""

    if "_ctypes" in message:
        remedy = "This Python was built without ctypes. Install the system's python3 package."
    elif not any(refusal in message for refusal in REFUSALS):
        remedy = "docs/sandbox.md lists what the sandbox needs."
    elif (root / ".dockerenv").exists() or (root / "run/.containerenv").exists():
        remedy = (
            "This is a container, and Docker's default profile forbids the namespaces that "
            "bubblewrap needs. Start it with --security-opt seccomp=unconfined "
            "--security-opt apparmor=unconfined --security-opt systempaths=unconfined."
        )
    elif setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
        remedy = (
            "AppArmor restricts user namespaces here, as on Ubuntu 24.04 and later. "
            "Allow them for bubblewrap alone: echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap "
            "flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap && "
            "sudo apparmor_parser -r /etc/apparmor.d/bwrap\n "
        )
    elif setting("kernel.unprivileged_userns_clone") == "0":
        remedy = "Turn on user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1."
    elif setting("user.max_user_namespaces") == "0":
        remedy = "Turn on user namespaces: sudo sysctl user.max_user_namespaces=15000."
    else:
        remedy = "bubblewrap needs user namespaces; ask this machine's administrator for them."
    return f"{remedy} {UNCONFINED}"


def require_unix() -> None:
    if ON_WINDOWS:
        raise SandboxError("running commands needs Linux, macOS or WSL", hint=WSL_HINT)
