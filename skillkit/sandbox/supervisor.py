"""The container's first process, and the protocol that it speaks on its stdin and stdout.

This file is sent into the container and run by whatever Python is there, so it must work on 3.8
with the standard library alone. Each import adds to every sandbox's start-up.
"""

from __future__ import annotations

import fcntl
import os
import select
import signal
import struct
import sys
import termios

TYPE_CHECKING = False  # Importing it from typing would slow the start.
if TYPE_CHECKING:
    from typing import Any

# To the supervisor.
ENVIRONMENT, START, INPUT, CLOSE_INPUT, CREDIT, KILL, LIMIT, LISTEN = range(1, 9)
# To the host.
READY, STDOUT, STDERR, INPUT_TAKEN, EXIT = range(9, 14)
FIRST_CHANNEL_KIND = 32  # From here on, see channel_relay.py.

HEADER = struct.Struct("!BII")  # Kind, command number, length of the payload.
AMOUNT = struct.Struct("!I")
RLIMIT = struct.Struct("!IQ")  # Resource, value.
CHUNK = 64 * 1024  # The largest payload that the host accepts.
WINDOW = 512 * 1024  # A command's output is paused once this much is not yet credited.
FRAME_COST = 256  # Charged for each frame, so that tiny frames cannot multiply the host's memory.
CANNOT_START = 126

LONGEST_ARGUMENT = 100_000  # Linux refuses one over 128 KiB.
PR_SET_DUMPABLE = 4


def frame(kind: int, number: int, payload: bytes = b"") -> bytes:
    return HEADER.pack(kind, number, len(payload)) + payload


def send(kind: int, number: int, payload: bytes = b"") -> None:
    rest = memoryview(frame(kind, number, payload))
    while rest:
        rest = rest[os.write(1, rest) :]


class Command:
    """A started command, until its exit has been reported."""

    def __init__(self, number: int, pid: int, outputs: dict[int, int], stdin: int | None) -> None:
        self.number = number
        self.pid = pid
        self.outputs = outputs  # The kind of frame for each open pipe.
        self.stdin = stdin
        self.pending_input = b""
        self.credit = WINDOW
        self.exit_code: int | None = None
        self.unsent: dict[int, int] = {}  # What each pipe held when the command exited.

    def readable(self) -> list[int]:
        if self.credit <= 0:
            return []
        return list(self.outputs if self.exit_code is None else self.unsent)

    def forward_output(self, pipe: int) -> None:
        data = os.read(pipe, CHUNK)
        if data:
            self.credit -= len(data) + FRAME_COST
            send(self.outputs[pipe], self.number, data)
        else:
            os.close(pipe)
            del self.outputs[pipe]
        left = self.unsent.pop(pipe, 0) - len(data)
        if data and left > 0:
            self.unsent[pipe] = left

    def forward_input(self, pipe: int) -> None:
        try:
            self.pending_input = self.pending_input[os.write(pipe, self.pending_input) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self.pending_input = b""
        if not self.pending_input:
            send(INPUT_TAKEN, self.number)

    def close_input(self) -> None:
        if self.stdin is not None:
            os.close(self.stdin)
            self.stdin = None

    def exited(self, status: int) -> None:
        """Note how much is left to send: a background child may never close the pipes."""
        signalled = os.WIFSIGNALED(status)
        self.exit_code = 128 + os.WTERMSIG(status) if signalled else os.WEXITSTATUS(status)
        self.close_input()
        for pipe in self.outputs:
            (waiting,) = struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))
            if waiting:
                self.unsent[pipe] = waiting


class Supervisor:
    def __init__(self) -> None:
        self.shell = find_shell()
        self.shell_name = os.fsencode(self.shell.rpartition("/")[2])
        self.environment = dict(os.environb)
        self.workspace = os.open(".", os.O_RDONLY)
        self.commands: dict[int, Command] = {}
        self.groups: set[int] = set()
        self.background: set[int] = set()  # Drained, so that late writers get no SIGPIPE.
        self.inbox = bytearray()
        self.relay: Any = None  # A channel_relay.Relay, once the host has sent its source.
        self.wakeup, notify = os.pipe()
        os.set_blocking(notify, False)
        signal.set_wakeup_fd(notify, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> None:
        """Run until the host closes its end."""
        send(READY, 0, self.shell_name)
        while True:
            ready = self.wait()
            self.forward(ready)
            if self.wakeup in ready:
                os.read(self.wakeup, CHUNK)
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
            if not os.read(pipe, CHUNK):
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
                send(EXIT, command.number, bytes([command.exit_code]))
                self.background.update(command.outputs)
                del self.commands[command.number]

    def receive(self) -> bool:
        data = os.read(0, CHUNK)
        self.inbox += data
        while len(self.inbox) >= HEADER.size:
            kind, number, length = HEADER.unpack_from(self.inbox)
            end = HEADER.size + length
            if len(self.inbox) < end:
                break
            self.obey(kind, number, bytes(self.inbox[HEADER.size : end]))
            del self.inbox[:end]
        return bool(data)

    def obey(self, kind: int, number: int, payload: bytes) -> None:  # noqa: C901 - one per kind
        command = self.commands.get(number)
        if kind == ENVIRONMENT:
            name, _, value = payload.partition(b"=")
            self.environment[name] = value
        elif kind == START:
            self.start(number, *payload.split(b"\0"))
        elif kind == LIMIT:
            lower_limit(*RLIMIT.unpack(payload))
        elif kind == LISTEN:
            self.listen(number, payload)
        elif kind >= FIRST_CHANNEL_KIND:
            self.relay.obey(kind, number, payload)
        elif command is None:
            return  # It exited while the frame was on its way.
        elif kind == INPUT:
            command.pending_input += payload
        elif kind == CLOSE_INPUT:
            command.close_input()
        elif kind == CREDIT:
            command.credit += AMOUNT.unpack(payload)[0]
        elif kind == KILL and command.exit_code is None:
            kill_family(command.pid)

    def listen(self, number: int, relay_source: bytes) -> None:
        if not self.relay:
            module: dict[str, Any] = {}
            exec(relay_source, module)
            self.relay = module["Relay"](send)
        self.relay.listen(number)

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
            if len(script) > LONGEST_ARGUMENT:
                theirs.append(unnamed_file(script))
                script = b'eval "$(command -p cat <&3)" 3<&-'
            pid = self.spawn(script, theirs, bool(wants_input))
        except OSError as error:
            close_all(ours)
            reason = f"cannot start the command: {error.strerror}".encode()
            place = b": " + os.fsencode(error.filename)[:4096] if error.filename else b""
            send(STDERR, number, reason + place + b"\n")
            send(EXIT, number, bytes([CANNOT_START]))
            return
        finally:
            close_all(theirs)
        stdin, stdout, stderr = ours
        os.set_blocking(stdin, False)
        self.commands[number] = Command(number, pid, {stdout: STDOUT, stderr: STDERR}, stdin)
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


def signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def kill_family(leader: int) -> None:
    """Kill a command's group, and the groups of descendants that left it, as `timeout` does."""
    import contextlib

    family, groups = [leader], {leader}
    for pid in family:
        with contextlib.suppress(OSError):  # It has exited, or there is no /proc.
            groups.add(os.getpgid(pid))
            with open(f"/proc/{pid}/task/{pid}/children", "rb") as children:  # noqa: PTH123
                family.extend(map(int, children.read().split()))
    for group in groups - {0, os.getpgrp()}:
        signal_group(group, signal.SIGKILL)


def lower_limit(kind: int, value: int) -> None:
    """Commands inherit the supervisor's limits: posix_spawn cannot set any."""
    import resource

    hard = resource.getrlimit(kind)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(kind, (value, value))


def shield_from_commands() -> None:
    """PID 1 gets only the signals it handles, and /proc hides a process that is not dumpable."""
    import ctypes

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


if __name__ == "__main__":
    main(sys.argv[1:])
