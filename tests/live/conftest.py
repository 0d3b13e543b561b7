from pathlib import Path

import pytest

from tests.live import ollama, weights


@pytest.fixture(scope="session")
def model_name():
    return "smollm2"


@pytest.fixture(scope="session")
def base_url(model_name, tmp_path_factory):
    """The Responses API of a real Ollama that serves the model."""
    settings = Path(__file__).with_name("Modelfile").read_text()
    modelfile = f"FROM {weights.gguf_file()}\n{settings}"
    with ollama.serve(tmp_path_factory.mktemp("ollama")) as server:
        server.create(model_name, modelfile)
        yield f"{server.url}/v1"
