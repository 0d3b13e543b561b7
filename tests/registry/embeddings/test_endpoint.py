"""A registry goes on by words while its endpoint fails, and says why."""

import json
import subprocess
import sys
import threading

import pytest

from skillkit_registry.embeddings.model import EmbeddingError
from tests.registry.uploads import publish, skill_zip
from tests.support.embeddings import wait_for_index, wait_until
from tests.support.endpoint import Raw, as_json
from tests.support.registry import client_of, running_registry

pytestmark = pytest.mark.slow

KEY = "kept-out-of-the-log"


def vector(numbers):
    return Raw(f'{{"data": [{{"index": 0, "embedding": {numbers}}}]}}')


NONSENSE = {
    "nan": vector("[NaN, 1]"),
    "overflow": vector("[1e308, 1e308]"),
    "zero": vector("[0, 0]"),
    "empty": vector("[]"),
    "nested": vector("[[1, 2]]"),
    "too few": as_json({"data": []}),
    "too many": as_json({"data": [{"embedding": [1]}] * 2}),
    "huge": Raw(vector([1] * 128).body + " " * 1_000_000),
    "html": Raw("<h1>Welcome</h1>"),
    "redirect": Raw("", 307, {"Location": "/v1/embeddings"}),
    "busy": as_json({}, 429),
}


@pytest.mark.parametrize("reply", NONSENSE.values(), ids=NONSENSE)
def test_nonsense_gives_no_vector_and_refuses_no_skill(replica, model, add, reply):
    one = replica()
    one.index.catch_up()
    model.fault = lambda texts: reply
    add("baker", "Bake bread.")
    assert one.index.embed_query("bread") is None
    with pytest.raises(EmbeddingError):
        one.index.catch_up()
    model.fault = lambda texts: None
    assert one.best("bread") == "baker"


def test_only_one_search_waits_for_a_silent_endpoint(replica, model):
    one, released = replica(), threading.Event()
    one.index.catch_up()
    model.fault = lambda texts: released.wait() and None
    assert [one.index.embed_query(text) for text in ("first", "second")] == [None, None]
    released.set()
    assert "second" not in model.texts
    one.index.catch_up()
    assert one.index.embed_query("third")


def test_any_text_can_be_searched_for(replica, model):
    one = replica()
    one.index.catch_up()
    assert one.index.embed_query(" ") is None
    assert one.index.embed_query("\ud800 \0" + "long " * 100_000)
    assert len(model.texts[-1]) < 2000


def test_servers_outlast_a_failing_endpoint_and_log_it_once(storage, model, tmp_path):
    model.fault = lambda texts: as_json({"error": f"{KEY} is wrong"}, 401)
    env, log = model.env | {"SKILLKIT_EMBEDDINGS_KEY": KEY}, tmp_path / "log"
    with (
        log.open("w") as stderr,
        running_registry(storage, env=env, stderr=stderr) as first,
        client_of(first.url, first.token) as api,
    ):
        publish(api, skill_zip("baker", description="Bake bread."))
        wait_until(lambda: len(model.texts) >= 2)
        wait_for_index(first.url, up=0)
        assert api.get("/readyz").status_code == 200
        assert api.get("/v1/search", params={"q": "bread"}).json()["data"][0]["name"] == "baker"

        model.fault = lambda texts: None
        wait_for_index(first.url, up=1, indexed=1)
        with running_registry(storage, env=env, token=first.token) as second:
            wait_for_index(second.url, up=1, indexed=1)
            publish(api, skill_zip("cook", description="Cook rice."))
            wait_for_index(second.url, indexed=2, waiting=0)
            model.fault = lambda texts: as_json({}, 503) if "Brew" in str(texts) else None
            wait_for_index(first.url, indexed=2)
            before = log.read_text()
            publish(api, skill_zip("brewer", description="Brew tea."))
            wait_for_index(second.url, up=0, waiting=1)

    assert model.authorization == f"Bearer {KEY}"
    assert KEY not in log.read_text()
    [line] = (json.loads(line) for line in before.splitlines() if "words alone" in line)
    assert "answered 401" in line["message"]
    assert "SKILLKIT_EMBEDDINGS_KEY" in line["message"]


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"SKILLKIT_EMBEDDINGS": ""}, "also needs the name of a model"),
        ({"SKILLKIT_EMBEDDINGS_URL": "nowhere/v1"}, "only http:// and https://"),
        ({"SKILLKIT_EMBEDDINGS_KEY": f"{KEY}\né"}, "Set it to the key alone"),
    ],
)
def test_bad_settings_are_refused(skillkit, model, env, message):
    done = skillkit("serve", "--port", "0", env=model.env | env, code=1)
    assert message in done.stderr
    assert KEY not in done.stderr


def test_the_extra_is_needed_only_with_the_setting(tmp_path):
    program = "import sys; sys.modules['numpy'] = None\nfrom skillkit.cli.main import main; main()"
    serve = ["serve", "--port", "0", "--data", tmp_path, "--embeddings", "./model"]
    done = subprocess.run([sys.executable, "-c", program, *serve], capture_output=True, text=True)
    assert "pip install '.[embeddings]'" in done.stderr
    assert "Traceback" not in done.stderr
