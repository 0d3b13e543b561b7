"""Which of the host's Pythons a bubblewrap container gets."""

import re
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

OLDEST_MINOR_VERSION = 11  # Skills can count on a Python as new as skillkit's oldest.


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    needs: tuple[Path, ...] = ()  # Outside /usr. They work only when mounted at their own paths.


def choose_interpreter(system: Path = Path("/usr/bin/python3")) -> Interpreter:
    """The system's if it is recent and whole, or else the one that skillkit runs on."""
    executable = system.resolve()
    version = re.fullmatch(r"python3\.(\d+)", executable.name)
    if (
        version
        and int(version[1]) >= OLDEST_MINOR_VERSION
        and executable.is_relative_to("/usr")
        and any(Path("/usr").glob(f"lib*/{executable.name}/ctypes"))  # Not in python3-minimal.
    ):
        return Interpreter(executable)

    # Not the whole prefix: that may be ~/.local, or a conda folder with the user's settings.
    prefix = Path(sys.base_prefix)
    executable = (prefix / "bin" / f"python{sysconfig.get_config_var('LDVERSION')}").resolve()
    libraries = {
        base / name for base in (prefix, prefix.resolve()) for name in ("lib", sys.platlibdir)
    }
    needs = (path for path in (executable, *sorted(libraries)) if not path.is_relative_to("/usr"))
    return Interpreter(executable, tuple(needs))
