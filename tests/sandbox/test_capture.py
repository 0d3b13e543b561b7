import pytest

from skillkit.sandbox.capture import capture

pytestmark = pytest.mark.anyio


async def test_input_goes_in_and_only_stdout_comes_out(sandbox):
    command = "cat; echo noise >&2; exit 3"
    assert await capture(sandbox, command, limit=4, stdin=[b"ab", b"cd"]) == (b"abcd", 3)


async def test_a_command_that_floods_or_hangs_has_no_exit_code(sandbox, monkeypatch):
    assert await capture(sandbox, "yes", limit=4) == (b"y\ny\n", None)
    monkeypatch.setattr("skillkit.sandbox.capture.CAPTURE_SECONDS", 0.05)
    assert await capture(sandbox, "sleep 60", limit=4) == (b"", None)
