"""The operator's caps, and a clean stop."""

import secrets
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.support.endpoint import say, shell
from tests.support.gateway import running_gateway

SHELL = {"type": "shell", "environment": {"type": "container_auto"}}
CAPS = "--max-runs 1 --max-steps 2 --max-containers 2 --max-upload 64k --max-memory 1g"


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    flags = [*CAPS.split(), "--allow-model", "scripted"]
    with running_gateway(tmp_path_factory.mktemp("capped"), *flags) as running:
        yield running


@pytest.fixture
def client(capped):
    yield capped.client
    for container in list(capped.client.containers.list()):
        capped.client.containers.delete(container.id)


def test_a_large_upload_is_refused_and_leaves_nothing(client):
    container = client.containers.create(name="small")
    with pytest.raises(openai.APIStatusError, match="--max-upload") as refused:
        client.containers.files.create(container.id, file=("big.bin", bytes(65_537)))
    assert refused.value.status_code == 413
    assert list(client.containers.files.list(container.id)) == []


@pytest.mark.parametrize("path", ["responses", "responses/compact", "containers"])
def test_a_body_of_unstated_length_is_counted(capped, path):
    chunks = (b" " * 1024 for _ in range(65))
    reply = capped.http.post(path, content=chunks, headers={"content-type": "application/json"})
    assert (reply.status_code, reply.json()["error"]["code"]) == (413, "too_large")


def test_deleting_a_container_makes_room_for_another(client):
    first, _ = (client.containers.create(name=name) for name in "ab")
    with pytest.raises(openai.RateLimitError):
        client.containers.create(name="c")
    client.containers.delete(first.id)
    assert client.containers.create(name="c").name == "c"


def test_memory_and_models_are_the_operators_choice(client):
    with pytest.raises(openai.BadRequestError, match="memory_limit"):
        client.containers.create(name="large", memory_limit="4g")
    with pytest.raises(openai.NotFoundError, match="Use one of: scripted"):
        client.responses.create(model="costly", input="Hi")


def test_a_run_past_the_cap_is_refused_and_not_queued(capped, client):
    asked, answer = threading.Event(), threading.Event()

    def slowly(_body):
        asked.set()
        answer.wait(60)
        return [say("Late.")]

    capped.endpoint.script(slowly)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(client.responses.create, model="scripted", input="Hi")
        assert asked.wait(60)
        with pytest.raises(openai.RateLimitError, match="--max-runs"):
            client.responses.create(model="scripted", input="Hi")
        answer.set()
        assert first.result().output_text == "Late."
    assert client.responses.create(model="scripted", input="Hi").output_text == "Late."


def test_a_model_that_never_stops_is_stopped(capped, client):
    capped.endpoint.script(lambda _body: [shell("true")])
    response = client.responses.create(model="scripted", input="Go", tools=[SHELL])
    assert response.status == "incomplete"
    assert [item.type for item in response.output].count("shell_call") == 2


def test_stopping_the_gateway_ends_its_containers_processes(tmp_path):
    command = f"sleep 9{secrets.randbelow(10**9)}"

    def is_running():
        return subprocess.run(["pgrep", "-fx", command], capture_output=True).returncode == 0

    with running_gateway(tmp_path) as gateway:
        gateway.endpoint.script([shell(f"setsid {command} >/dev/null 2>&1 &")], [say("Started.")])
        gateway.client.responses.create(model="scripted", input="Go", tools=[SHELL])
        while not is_running():
            time.sleep(0.01)
    assert gateway.process.returncode == 0
    assert not is_running()
    assert "Traceback" not in gateway.log.read_text()
