"""Several servers on one database and blob store."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace

import httpx
import pytest

from tests.registry.uploads import publish, skill_zip, unzip
from tests.support.registry import client_of, running_registry, serving

pytestmark = pytest.mark.slow

TOKEN = "one-token-for-all-replicas"
REPLICA = {"SKILLKIT_ADMIN_TOKEN": TOKEN, "SKILLKIT_LOGIN": "false"}


def test_replicas_that_start_together_number_200_concurrent_publishes(storage, skillkit_home):
    if storage.database:
        storage = replace(storage, data_dir=storage.data_dir / "unused")

    with ExitStack() as stack, ThreadPoolExecutor(200) as pool:
        started = pool.map(lambda _: stack.enter_context(serving(storage, env=REPLICA)), range(2))
        replicas = [stack.enter_context(client_of(url, TOKEN)) for _, url in started]
        done = list(
            pool.map(lambda n: publish(replicas[n % 2], skill_zip(body=f"{n}.")), range(200))
        )

        assert sorted(int(each.version.version) for each in done) == list(range(1, 201))
        assert len({each.skill.id for each in done}) == 1
        through_the_first = done[0].version
        assert text_of(replicas[1], through_the_first.model_dump()).strip().endswith("0.")
        assert len(replicas[0].get("/v1/tokens").json()["data"]) == 1

    assert not list(skillkit_home.iterdir())
    assert storage.data_dir.exists() == (storage.database is None)


def test_a_kill_loses_nothing_acknowledged_and_exposes_no_half_version(api, registry):
    numbers, acknowledged, enough = itertools.count(), {}, threading.Event()

    def publish_until_killed(client):
        with suppress(httpx.TransportError):
            while True:
                body = f"Attempt {next(numbers)}."
                acknowledged[publish(client, skill_zip(body=body)).version.version] = body
                if len(acknowledged) >= 15:
                    enough.set()

    with (
        running_registry(registry.storage, token=registry.token) as victim,
        client_of(victim.url, victim.token) as client,
        ThreadPoolExecutor(8) as pool,
    ):
        publishers = pool.map(publish_until_killed, [client] * 8)
        in_full_flow = enough.wait(60)
        victim.process.kill()
        list(publishers)
    assert in_full_flow

    last = publish(api, skill_zip(body="The dead server holds no lock."))
    listed = api.get(f"/v1/skills/{last.skill.id}/versions?limit=100").json()["data"]
    texts = {version["version"]: text_of(api, version) for version in listed}
    assert sorted(map(int, texts)) == list(range(1, int(last.version.version) + 1))
    assert all(body in texts[number] for number, body in acknowledged.items())


def text_of(api, version):
    path = f"/v1/skills/{version['skill_id']}/versions/{version['version']}/content"
    return unzip(api.get(path).raise_for_status().content)["greeter/SKILL.md"][0].decode()
