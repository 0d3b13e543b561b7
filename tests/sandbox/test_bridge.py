import asyncio
import shlex

import pytest

from skillkit.sandbox.supervisor import relay
from skillkit.sandbox.transport.channels import ChannelMultiplexer
from tests.sandbox.commands import Sleeper, eventually, finish, run

pytestmark = pytest.mark.anyio


def client(port, code):
    start = f"import socket\ndef dial(): return socket.create_connection(('127.0.0.1', {port}))\n"
    return f"python3 -c {shlex.quote(start + code)}"


async def shout(reader, writer):
    writer.write((await reader.read()).upper())


async def test_megabytes_cross_both_ways_around_a_half_close(sandbox):
    code = """
s = dial(); s.sendall(b'abc' * 10**6); s.shutdown(socket.SHUT_WR)
print(s.makefile('rb').read() == b'ABC' * 10**6)"""
    assert await run(sandbox, client(await sandbox.listen(shout), code)) == ("True\n", "", 0)


async def test_connections_past_the_cap_wait_their_turn(sandbox):
    code = """
sockets = [dial() for _ in range(100)]
for s in sockets: s.sendall(b'a'); s.shutdown(socket.SHUT_WR)
print(sum(s.recv(1) == b'A' for s in sockets))"""
    assert await run(sandbox, client(await sandbox.listen(shout), code)) == ("100\n", "", 0)


async def test_an_endless_reply_stops_when_the_client_leaves(sandbox):
    stopped = asyncio.Event()

    async def flood(_, writer):
        try:
            while True:
                writer.write(bytes(65536))
                await writer.drain()
        finally:
            stopped.set()

    await run(sandbox, client(await sandbox.listen(flood), "dial().recv(1)"))
    await eventually(stopped.is_set)
    assert (await run(sandbox, "echo alive")).stdout == "alive\n"


async def test_kill_reaches_a_child_in_another_session(sandbox):
    sleeper = Sleeper()
    process = await sandbox.start(f"setsid {sleeper.command} & wait")
    await eventually(sleeper.count)
    process.kill()
    await finish(process)
    await eventually(lambda: not sleeper.count())


def opened(number):
    return relay.OPENED, number, b"\0\0\0\1"


@pytest.mark.parametrize(
    "frames",
    [
        [(relay.DATA, 1, b"x")],
        [(relay.LISTENING, 1, b"\0\1")],
        [(relay.OPENED, 1, b"\0\0\0\2")],
        [opened(1), opened(1)],
        [opened(1), (relay.TAKEN, 1, b"")],
        [opened(1), (relay.DATA, 1, b"x"), (relay.DATA, 1, b"x")],
        [opened(number + 1) for number in range(relay.MAX_CHANNELS + 1)],
    ],
)
async def test_a_frame_that_breaks_the_protocol_is_refused(frames):
    channels = ChannelMultiplexer(lambda *_: None, lambda: asyncio.sleep(0))
    listening = asyncio.create_task(channels.listen(shout))
    await asyncio.sleep(0)
    channels.accept(relay.LISTENING, 1, b"\0\1")
    await listening
    assert [channels.accept(*frame) for frame in frames] == [True] * (len(frames) - 1) + [False]
    channels.stop()
    await channels.wait_stopped()
