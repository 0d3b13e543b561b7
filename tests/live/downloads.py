"""Fills the cache with all that the live tests download, and starts none of it.

After `python -m tests.live.downloads`, the tests can run in a network that has only loopback.
"""

from pathlib import Path

from tests.benchmarks import codex
from tests.live import llamacpp, ollama, templates, weights
from tests.live.cache import cached


def codex_program():
    def install(folder):
        (folder / "codex").symlink_to(codex.install(folder))

    return (cached(Path(codex.PACKAGE).name, install) / "codex").resolve()


if __name__ == "__main__":
    llamacpp.program()
    ollama.program()
    weights.safetensors_folder()
    for model in templates.SOURCES:
        templates.template_file(model)
    codex_program()
