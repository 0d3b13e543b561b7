"""Run the supervisor's loop: handle the host's frames, pass output on and reap children."""

from __future__ import annotations

import os
import select
import sys

from skillkit.sandbox.supervisor import frames
from skillkit.sandbox.supervisor.command import Command, signal_group

TYPE_CHECKING = False  # Importing it from typing would slow the start.
if TYPE_CHECKING:
    import signal
    from typing import Any
else:
    import _signal as signal  # `signal` only adds enums, at a fifth of the start-up.

MAX_ARGUMENT_BYTES = 100_000  # Linux refuses one over 128 KiB.
PR_SET_DUMPABLE = 4


class Supervisor:
    def __init__(self) -> None:
        self.shell = find_shell()
        self.shell_name = os.fsencode(self.shell.rpartition("/")[2])
        self.environment = dict(os.environb)
        # Or bash would look the user up for each command.
        self.environment[b"SHELL"] = os.fsencode(self.shell)
        self.workspace = os.open(".", os.O_RDONLY)
        self.commands: dict[int, Command] = {}
        self.groups: set[int] = set()
        self.background: set[int] = set()  # Drained, so that late writers get no SIGPIPE.
        self.inbox = bytearray()
        self.relay: Any = None  # A relay.Relay, once the host has sent its source.
        self.wakeup, notify = os.pipe()
        os.set_blocking(notify, False)
        signal.set_wakeup_fd(notify, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> None:
        """Run until the host closes its end."""
        frames.send(frames.READY, 0, self.shell_name)
        while True:
            ready = self.wait()
            self.forward(ready)
            if self.wakeup in ready:
                os.read(self.wakeup, frames.CHUNK)
                self.reap()
            self.report_exits()
            if 0 in ready and not self.receive():
                return

    def wait(self) -> set[int]:
        poll = select.poll()
        for pipe in (0, self.wakeup, *self.background):
            poll.register(pipe, select.POLLIN)
        for command in self.commands.values():
            for pipe in command.readable():
                poll.register(pipe, select.POLLIN)
            if command.stdin is not None and command.pending_input:
                poll.register(command.stdin, select.POLLOUT)
        for descriptor, events in self.relay.watched() if self.relay else ():
            poll.register(descriptor, events)
        # Forget a finished command's group soon after it empties, before its ID is used again.
        running = {command.pid for command in self.commands.values()}
        lingering = {group for group in self.groups - running if signal_group(group, 0)}
        self.groups = running | lingering
        return {pipe for pipe, _ in poll.poll(1000 if lingering else None)}

    def forward(self, ready: set[int]) -> None:
        if self.relay:
            self.relay.forward(ready)
        for pipe in ready & self.background:
            if not os.read(pipe, frames.CHUNK):
                self.background.remove(pipe)
                os.close(pipe)
        for command in self.commands.values():
            for pipe in command.readable():
                if pipe in ready and command.credit > 0:
                    command.forward_output(pipe)
            if command.stdin is not None and command.stdin in ready:
                command.forward_input(command.stdin)

    def reap(self) -> None:
        """Collect every dead child. As PID 1, that includes orphans."""
        running = {c.pid: c for c in self.commands.values() if c.exit_code is None}
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            if pid in running:
                running[pid].exited(status)

    def report_exits(self) -> None:
        for command in list(self.commands.values()):
            if command.exit_code is not None and not command.unsent:
                frames.send(frames.EXIT, command.number, bytes([command.exit_code]))
                self.background.update(command.outputs)
                del self.commands[command.number]

    def receive(self) -> bool:
        data = os.read(0, frames.CHUNK)
        self.inbox += data
        while len(self.inbox) >= frames.HEADER.size:
            kind, number, length = frames.HEADER.unpack_from(self.inbox)
            end = frames.HEADER.size + length
            if len(self.inbox) < end:
                break
            self.handle_frame(kind, number, bytes(self.inbox[frames.HEADER.size : end]))
            del self.inbox[:end]
        return bool(data)

    def handle_frame(self, kind: int, number: int, payload: bytes) -> None:
        if kind == frames.ENVIRONMENT:
            name, _, value = payload.partition(b"=")
            self.environment[name] = value
        elif kind == frames.START:
            self.start(number, *payload.split(b"\0"))
        elif kind == frames.LIMIT:
            lower_limit(*frames.RLIMIT.unpack(payload))
        elif kind == frames.LISTEN:
            self.listen(number, int.from_bytes(payload[:2], "big"), payload[2:])
        elif kind >= frames.FIRST_CHANNEL_KIND:
            self.relay.handle_frame(kind, number, payload)
        elif number in self.commands:  # It may have exited while the frame was on its way.
            self.commands[number].handle_frame(kind, payload)

    def listen(self, number: int, port: int, relay_source: bytes) -> None:
        if not self.relay:
            module: dict[str, Any] = {}
            exec(relay_source, module)
            self.relay = module["Relay"]()
        self.relay.listen(number, port)

    def start(self, number: int, wants_input: bytes, cwd: bytes, script: bytes) -> None:
        ours: list[int] = []
        theirs: list[int] = []  # These become the command's descriptors 0, 1, 2 and 3.
        try:
            os.fchdir(self.workspace)
            os.chdir(cwd or b".")  # posix_spawn is much quicker than fork, but has no cwd.
            for descriptor in range(3):
                read, write = os.pipe()
                ours.append(read if descriptor else write)
                theirs.append(write if descriptor else read)
            if len(script) > MAX_ARGUMENT_BYTES:
                theirs.append(unnamed_file(script))
                script = b'eval "$(command -p cat <&3)" 3<&-'
            pid = self.spawn(script, theirs, bool(wants_input))
        except OSError as error:
            close_all(ours)
            reason = f"cannot start the command: {error.strerror}".encode()
            place = b": " + os.fsencode(error.filename)[:4096] if error.filename else b""
            frames.send(frames.STDERR, number, reason + place + b"\n")
            frames.send(frames.EXIT, number, bytes([frames.CANNOT_START]))
            return
        finally:
            close_all(theirs)
        stdin, stdout, stderr = ours
        os.set_blocking(stdin, False)
        outputs = {stdout: frames.STDOUT, stderr: frames.STDERR}
        self.commands[number] = Command(number, pid, outputs, stdin)
        self.groups.add(pid)
        if not wants_input:
            self.commands[number].close_input()

    def spawn(self, script: bytes, descriptors: list[int], wants_input: bool) -> int:
        actions: list[tuple[int | str, ...]] = [
            (os.POSIX_SPAWN_DUP2, source, target) for target, source in enumerate(descriptors)
        ]
        if not wants_input:
            actions[0] = (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)
        return os.posix_spawn(
            self.shell,
            [self.shell_name, b"-c", b"--", script],
            self.environment,
            file_actions=actions,
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these two.
        )


def find_shell() -> str:
    places = (f"{folder}/bash" for folder in os.get_exec_path() if folder.startswith("/"))
    return next((path for path in places if os.access(path, os.X_OK)), "/bin/sh")


def unnamed_file(content: bytes) -> int:
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        return os.dup(file.fileno())


def close_all(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def lower_limit(kind: int, value: int) -> None:
    """Lower the supervisor's own rlimit for commands to inherit, as posix_spawn cannot set any."""
    import resource

    hard = resource.getrlimit(kind)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(kind, (value, value))


def shield_from_commands() -> None:
    """Keep commands from signalling the supervisor, or from reading it through /proc."""
    import ctypes

    # PID 1 gets only the signals it handles, and /proc hides a process that is not dumpable.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0):
        sys.exit("cannot hide the supervisor from commands")


def main(scratch_folders: list[str]) -> None:
    """Serve the host, then clean up, because a host that was killed cannot."""
    if os.getpid() == 1:
        shield_from_commands()
    supervisor = Supervisor()
    try:
        supervisor.serve()
    finally:
        for group in supervisor.groups:
            signal_group(group, signal.SIGKILL)
        for folder in scratch_folders:
            import shutil

            shutil.rmtree(folder, ignore_errors=True)
