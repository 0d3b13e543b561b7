"""The source that the host sends into the container."""

from pathlib import Path

SUPERVISOR_MODULES = ("frames", "command", "main")
RELAY_MODULE = "relay"  # Sent only when needed: importing `socket` is slow.

_LOADER = """\
import sys
for name, source in {modules!r}:
    module = sys.modules[name] = type(sys)(name)
    exec(source, vars(module))
module.main(sys.argv[1:])
"""


def module_source(name: str) -> bytes:
    return Path(__file__).with_name(f"{name}.py").read_bytes()


def supervisor_program() -> bytes:
    """One script that loads the supervisor's modules from memory and runs it."""
    modules = [(f"{__package__}.{name}", module_source(name)) for name in SUPERVISOR_MODULES]
    return _LOADER.format(modules=modules).encode()
