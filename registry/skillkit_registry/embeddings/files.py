"""Finds a local model's files, in a folder or on the Hugging Face Hub."""

import logging
from collections.abc import Callable
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub.utils import disable_progress_bars, validate_repo_id

from skillkit_registry.embeddings.model import EmbeddingError

logger = logging.getLogger(__name__)

HUB_SECONDS = 10
TOKENIZER = "tokenizer.json"
_GRAPHS = ("onnx/model.onnx", "model.onnx")
# Only data is fetched, never code. The graph comes after the settings, so that a download which
# breaks off leaves no model that would run without them.
_NAMES = (
    "config.json",
    "tokenizer_config.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
    TOKENIZER,
    *(graph + suffix for graph in _GRAPHS for suffix in ("_data", ".data", "")),
)
HINT = (
    "Give --embeddings a model with tokenizer.json and onnx/model.onnx, such as "
    "Xenova/all-MiniLM-L6-v2. To convert another into a folder: optimum-cli export onnx --model "
    "NAME FOLDER. Or serve it elsewhere, and add --embeddings-url."
)


def find_files(model: str) -> tuple[Path, dict[str, Path]]:
    """Return the model's ONNX graph, and all the files that it uses by their names."""
    if model.startswith(("~", ".")) or Path(model).is_absolute() or Path(model).is_dir():
        folder = Path(model).expanduser()
        if not folder.is_dir():
            raise EmbeddingError(f"there is no folder {folder}", hint=HINT)
        files = _existing(lambda name: folder / name)
    else:
        files = _from_hub(model)
    return files[_graph_in(model, set(files))], files


def _graph_in(model: str, names: set[str]) -> str:
    graph = next((name for name in _GRAPHS if name in names), None)
    if graph is None or TOKENIZER not in names:
        raise EmbeddingError(f"{model} has no {TOKENIZER if graph else 'ONNX file'}", hint=HINT)
    return graph


def _existing(locate: Callable[[str], object]) -> dict[str, Path]:
    paths = {name: Path(path) for name in _NAMES if isinstance(path := locate(name), str | Path)}
    return {name: path for name, path in paths.items() if path.is_file()}


def _from_hub(model: str) -> dict[str, Path]:
    # The client's own output would break the log's one JSON object a line.
    disable_progress_bars()
    logging.getLogger("huggingface_hub").handlers.clear()
    logging.getLogger("huggingface_hub").propagate = True
    try:
        validate_repo_id(model)
    except ValueError:
        problem = f"{model} is neither a folder nor a name on the hub, which is OWNER/NAME"
        raise EmbeddingError(problem, hint=HINT) from None
    try:
        listed = hub.model_info(model, timeout=HUB_SECONDS).siblings or []
        names = {file.rfilename for file in listed}
        _graph_in(model, names)
        # `snapshot_download` has threads of its own, which would hold up the server's exit.
        return {name: Path(hub.hf_hub_download(model, name)) for name in _NAMES if name in names}
    except EmbeddingError:
        raise
    except Exception as error:  # The client raises its HTTP library's errors as well as its own.
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        cached = _existing(lambda name: hub.try_to_load_from_cache(model, name))
        if not cached.keys() & _GRAPHS:
            raise EmbeddingError(
                f"{model} is not a folder, and cannot be downloaded ({cause})",
                hint="Check the name, HF_TOKEN for a private model, and that HF_HOME can be "
                "written. Without access to the hub, copy the model here and name its folder.",
            ) from error
        logger.info("Using the cached copy of %s, as the hub cannot be asked (%s)", model, cause)
        return cached
