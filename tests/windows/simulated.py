"""Runs Python's arguments, `-m MODULE ...` or `-c CODE ...`, without what Windows lacks."""

import os
import runpy
import signal
import sys

# These choose their own imports by `sys.platform`.
import asyncio  # isort: skip  # noqa: F401
import click._termui_impl  # isort: skip  # noqa: F401
import filelock  # isort: skip  # noqa: F401
import mcp  # isort: skip  # noqa: F401

import skillkit.files

sys.modules.update(dict.fromkeys(["fcntl", "termios", "tty", "pty", "pwd", "grp", "resource"]))
for name in ("O_DIRECTORY", "O_NOFOLLOW", "fchmod", "getuid", "killpg", "pread"):
    delattr(os, name)
for name in ("SIGHUP", "SIGKILL", "SIGPIPE"):
    delattr(signal, name)
os.chmod = lambda *_, **__: None
skillkit.files.ON_WINDOWS = True

flag, target = sys.argv[1:3]
del sys.argv[1:3]
if flag == "-m":
    runpy.run_module(target, run_name="__main__")
else:
    exec(target)
