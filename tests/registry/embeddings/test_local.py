"""A real model, from the hub and from a folder."""

import json
import shutil
import socket

import numpy as np
import pytest

from skillkit_registry.embeddings.files import find_files
from skillkit_registry.embeddings.local import LocalModel
from skillkit_registry.embeddings.model import EmbeddingError
from tests.registry.uploads import publish, skill_zip
from tests.support import needs
from tests.support.embeddings import MINI_LM, wait_for_index, wait_until
from tests.support.registry import client_of, running_registry

pytestmark = pytest.mark.slow


@pytest.fixture(scope="session")
def downloaded():
    try:
        return find_files(MINI_LM)[1]
    except EmbeddingError as error:
        return needs.unavailable(error.message)


@pytest.fixture
def folder(downloaded, tmp_path):
    (tmp_path / "model/onnx").mkdir(parents=True)
    for name, path in downloaded.items():
        (tmp_path / "model" / name).symlink_to(path)
    return tmp_path / "model"


def write(folder, name, settings):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).unlink(missing_ok=True)  # A link must not be followed into the cache.
    (folder / name).write_text(json.dumps(settings))


def loaded(name):
    model = LocalModel(str(name))
    model.identify()
    return model


def test_the_hub_and_a_folder_find_a_skill_in_other_words(replica, add, folder):
    add("baker", "Knead dough and bake a loaf.")
    add("accountant", "File yearly income taxes.")
    for name in (MINI_LM, str(folder)):
        one = replica(name, url=None)
        assert one.best("make bread") == "baker"
        assert one.best("what do I owe the government") == "accountant"


def test_the_cosine_is_the_one_that_sentence_transformers_documents(downloaded):
    texts = ["The weather is lovely today.", "It's so sunny outside!"]
    one, other = (np.frombuffer(each, "<f4") for each in loaded(MINI_LM).embed_passages(texts))
    assert one @ other == pytest.approx(0.666, abs=0.001)


def test_the_identity_follows_the_content(folder):
    before = loaded(folder).identify()
    assert before == loaded(MINI_LM).identify()
    write(folder, "sentence_bert_config.json", {"max_seq_length": 64})
    assert loaded(folder).identify() != before


def test_the_model_sets_its_prompts_and_length(folder):
    plain = loaded(folder)
    prompts = {"query": "query: ", "document": "passage: "}
    write(folder, "config_sentence_transformers.json", {"prompts": prompts})
    write(folder, "sentence_bert_config.json", {"max_seq_length": 6})
    model = loaded(folder)
    assert model.embed_query("red fox jumps") == plain.embed_query("query: red fox")
    assert model.embed_passages(["fox"]) == plain.embed_passages(["passage: fox"])
    assert plain.embed_query("fox " * 5000)


def test_the_model_sets_its_pooling(folder):
    def vector(**pooling):
        write(folder, "1_Pooling/config.json", pooling)
        return loaded(folder).embed_query("red fox")

    write(folder, "config_sentence_transformers.json", {"prompts": {"query": "query: "}})
    mean, first = vector(), vector(pooling_mode="cls")
    assert vector(pooling_mode_mean_tokens=True, pooling_mode_cls_token=False) == mean
    assert vector(pooling_mode_cls_token=True) == first
    assert len({mean, first, vector(pooling_mode="lasttoken"), vector(include_prompt=False)}) == 4


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("onnx/model.onnx", "not a graph", "cannot load"),
        ("tokenizer.json", {}, "cannot load"),
        ("config.json", [], "cannot load"),
        ("1_Pooling/config.json", {"pooling_mode": "odd"}, "pooling, odd, is not supported"),
        ("modules.json", [{"type": "their.own.Code"}], "lacks its Code module"),
    ],
)
def test_a_model_that_cannot_run_is_refused(folder, name, content, message):
    write(folder, name, content)
    with pytest.raises(EmbeddingError, match=message):
        loaded(folder)


@pytest.mark.parametrize("name", [f"https://hub.invalid/{MINI_LM}", "models/mini/model.onnx"])
def test_a_url_or_a_file_is_told_what_a_name_is(name):
    with pytest.raises(EmbeddingError, match="neither a folder nor a name"):
        loaded(name)


def test_a_file_that_is_not_json_is_named(folder):
    (folder / "modules.json").write_text("[,]")
    with pytest.raises(EmbeddingError, match=r"modules\.json is not JSON"):
        loaded(folder)


def test_a_model_without_onnx_is_told_the_way_out(folder):
    shutil.rmtree(folder / "onnx")
    with pytest.raises(EmbeddingError, match=r"has no ONNX file\n.*export onnx.*--embeddings-url"):
        loaded(folder)


def test_a_server_starts_without_its_model_and_takes_it_up_later(tmp_path, folder):
    later, log = tmp_path / "later", tmp_path / "log"
    env = {"SKILLKIT_EMBEDDINGS": str(later)}
    with (
        log.open("w") as stderr,
        running_registry(tmp_path / "data", env=env, stderr=stderr) as server,
        client_of(server.url, server.token) as api,
    ):
        publish(api, skill_zip())
        wait_until(lambda: "there is no folder" in log.read_text())
        folder.rename(later)
        wait_for_index(server.url, up=1, indexed=1)


def test_a_cached_model_needs_no_hub(tmp_path, downloaded):
    with socket.socket() as closed:  # It is bound but does not listen, so it refuses connections.
        closed.bind(("127.0.0.1", 0))
        hub = f"http://127.0.0.1:{closed.getsockname()[1]}"
        env = {"SKILLKIT_EMBEDDINGS": MINI_LM, "HF_ENDPOINT": hub}
        with running_registry(tmp_path, env=env) as server:
            wait_for_index(server.url, up=1)
