"""The source that is sent into the container.

Whatever Python is there runs it, so these modules must work on 3.8, and import only the standard
library and, as `from skillkit.sandbox.NAME import ...`, those sent before them. Each import adds to
every sandbox's start-up.
"""

from pathlib import Path

SUPERVISOR_MODULES = ("frames", "child", "supervisor")
RELAY_MODULE = "channel_relay"  # Sent only when needed: importing `socket` is slow.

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
