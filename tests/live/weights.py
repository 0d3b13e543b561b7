"""The model as one GGUF file, which any server built on llama.cpp can load."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.live import ollama
from tests.live.cache import cached

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
# They are named, because not every mirror can list a repository.
SOURCE_FILES = (
    "config.json",
    "model.safetensors",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
)
QUANTIZATION = "q8_0"
FILE = "model.gguf"


def gguf_file():
    return cached(f"{Path(REPOSITORY).name}-{QUANTIZATION}", _build) / FILE


def safetensors_folder():
    return cached(Path(REPOSITORY).name, _download)


def _download(folder):
    # From the `live` extra, which the rest of the suite must be collected without.
    from huggingface_hub import hf_hub_download

    for name in SOURCE_FILES:
        hf_hub_download(REPOSITORY, name, local_dir=folder)


def _build(folder):
    source = safetensors_folder()
    folder.mkdir()
    with TemporaryDirectory(dir=folder) as scratch, ollama.serve(Path(scratch)) as converter:
        converter.create("converted", f"FROM {source}", "--quantize", QUANTIZATION)
        _fix_pre_tokenizer(converter.weights("converted"), folder / FILE)


def _fix_pre_tokenizer(source, target):
    """Ollama's converter names the wrong one, which splits text unlike the model's training."""
    rewrite = Path(sys.executable).with_name("gguf-new-metadata")
    subprocess.run([rewrite, "--pre-tokenizer", "smollm", source, target], check=True)
