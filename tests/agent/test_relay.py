import asyncio

import pytest

from skillkit.agent.relay import run_concurrently

pytestmark = pytest.mark.anyio


async def waiting(cleaned_up, pauses):
    try:
        await asyncio.Event().wait()
    finally:
        for _ in range(pauses):
            await asyncio.sleep(0)
        cleaned_up.append(pauses)


async def test_an_interruption_lets_every_call_clean_up():
    cleaned_up = []
    calls = asyncio.create_task(run_concurrently([waiting(cleaned_up, 0), waiting(cleaned_up, 20)]))
    await asyncio.sleep(0.01)
    calls.cancel()
    with pytest.raises(asyncio.CancelledError):
        await calls
    assert cleaned_up == [0, 20]


async def test_one_failure_stops_the_rest_and_is_raised_as_it_is():
    async def failing():
        raise KeyError

    cleaned_up = []
    with pytest.raises(KeyError):
        await run_concurrently([waiting(cleaned_up, 3), failing()])
    assert cleaned_up == [3]
