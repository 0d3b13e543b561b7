"""A loopback embeddings endpoint, and ways to wait for a registry's index."""

import functools
import random
import re
import time

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.endpoint import ScriptedEndpoint, as_json

MINI_LM = "Xenova/all-MiniLM-L6-v2"


class EmbeddingsEndpoint(ScriptedEndpoint):
    """Gives texts similar vectors if they share words. Another `seed` makes it another model.

    `fault` is a function from a request's texts to a `Raw` reply, or to None for the usual one.
    """

    def __init__(self):
        super().__init__()
        self.routes["/v1/embeddings"] = self._reply
        self.seed, self.dimensions = 0, 128
        self.fault = lambda texts: None
        self.texts = []

    @property
    def env(self):
        return {"SKILLKIT_EMBEDDINGS": "words", "SKILLKIT_EMBEDDINGS_URL": self.url}

    def _reply(self, body):
        self.texts += body["input"]
        data = [
            {"index": index, "embedding": self._vector(text)}
            for index, text in enumerate(body["input"])
        ]
        return self.fault(body["input"]) or as_json({"data": data[::-1]})

    def _vector(self, text):
        words = [_word(each, self.seed, self.dimensions) for each in re.findall(r"\w+|$", text)]
        return [sum(column) for column in zip(*words, strict=True)]


@functools.cache
def _word(word, seed, dimensions):
    numbers = random.Random(f"{seed} {word.lower()}")
    return [numbers.gauss() for _ in range(dimensions)]


def wait_until(condition):
    deadline = time.monotonic() + 900
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)


def wait_for_index(url, **expected):
    """Wait until the metrics have these values of `up`, `indexed`, `waiting` and `refused`."""

    def reached():
        text = httpx.get(f"{url}/metrics", verify=False).text
        state = {
            sample.labels.get("state", "up"): sample.value
            for family in text_string_to_metric_families(text)
            if family.name.startswith("skillkit_embeddings")
            for sample in family.samples
        }
        return expected.items() <= state.items()

    wait_until(reached)
