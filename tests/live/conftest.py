from dataclasses import dataclass
from pathlib import Path

import pytest

from skillkit.config import Settings
from tests.live import llamacpp, ollama, weights

MODEL = "smollm2"


@dataclass(frozen=True)
class Server:
    profile: str
    base_url: str

    @property
    def endpoint(self):
        return Settings(profile=self.profile, base_url=self.base_url, model=MODEL).endpoint()

    @property
    def flags(self):
        return "--profile", self.profile, "--base-url", self.base_url, "--model", MODEL


@pytest.fixture(scope="session", params=["ollama", "llamacpp"])
def server(request, tmp_path_factory):
    """Each real server in turn, with the same weights."""
    home = tmp_path_factory.mktemp(request.param)
    if request.param == "llamacpp":
        with llamacpp.serve(home, weights.gguf_file(), MODEL) as url:
            yield Server("llamacpp", f"{url}/v1")
    else:
        settings = Path(__file__).with_name("Modelfile").read_text()
        modelfile = f"FROM {weights.gguf_file()}\n{settings}"
        with ollama.serve(home) as running:
            running.create(MODEL, modelfile)
            yield Server("ollama", f"{running.url}/v1")
