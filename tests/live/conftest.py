from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from skillkit.config import Settings
from skillkit.model import open_model
from tests.live import llamacpp, ollama, weights
from tests.support.apis import APIS

MODEL = "smollm2"
SANDBOX = "bubblewrap"


@dataclass(frozen=True)
class Server:
    profile: str
    base_url: str

    def open_model(self, api):
        """A client with the profile's defaults in everything but the API."""
        settings = Settings(profile=self.profile, base_url=self.base_url, model=MODEL)
        return open_model(replace(settings.endpoint(), api=api))

    @property
    def flags(self):
        endpoint = "--profile", self.profile, "--base-url", self.base_url, "--model", MODEL
        return *endpoint, "--sandbox", SANDBOX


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


@pytest.fixture(params=APIS)
async def model(request, server):
    """A client of `server` on each API in turn. Both servers offer all three."""
    async with server.open_model(request.param) as model:
        yield model
