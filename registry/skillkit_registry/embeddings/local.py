"""Runs a sentence-transformers model in this process, with ONNX Runtime."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from skillkit_registry.embeddings.files import HINT, TOKENIZER, find_files
from skillkit_registry.embeddings.model import EmbeddingError, RefusedTextError
from skillkit_registry.embeddings.vectors import pack

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Otherwise it reports to its makers.
import onnxruntime

_POOLED_OUTPUT = "sentence_embedding"
_POOLINGS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "max": lambda tokens: tokens.max(axis=0),
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
    "weightedmean": lambda tokens: np.average(tokens, axis=0, weights=np.arange(len(tokens)) + 1),
}
_PLAIN_MODULES = ("Transformer", "Pooling", "Normalize")
_DEFAULT_MAX_TOKENS = 512


class LocalModel:
    """Loads the model when it is first identified, and keeps it until the process ends."""

    _encoder: "_Encoder"

    def __init__(self, name: str) -> None:
        self._name = name
        self._identity = ""

    def identify(self) -> str:
        if not self._identity:
            try:
                graph, files = find_files(self._name)
                self._encoder = _Encoder(graph, files)
                self._encoder.encode("A first text shows whether the model runs.", prompt="")
                self._identity = _digest(files)
            except EmbeddingError:
                raise
            except Exception as error:  # ONNX Runtime and tokenizers have no narrower base.
                cause = str(error).partition("\n")[0].rstrip(".")
                raise EmbeddingError(f"cannot load {self._name}: {cause}", hint=HINT) from error
        return self._identity

    def is_same(self, identity: str, other: str) -> bool:
        return identity == other

    def embed_query(self, text: str) -> bytes:
        return self._embed(text, self._encoder.query_prompt)

    def embed_passages(self, texts: Sequence[str]) -> list[bytes]:
        # On a CPU a batch is no faster, and it would let one skill's text round another's vector.
        return [self._embed(text, self._encoder.passage_prompt) for text in texts]

    def _embed(self, text: str, prompt: str) -> bytes:
        try:
            return self._encoder.encode(text, prompt=prompt)
        except Exception as error:
            raise RefusedTextError("the model fails on the text", hint=HINT) from error


class _Encoder:
    def __init__(self, graph: Path, files: Mapping[str, Path]) -> None:
        def settings(name: str) -> Any:
            try:
                return json.loads(files[name].read_bytes()) if name in files else {}
            except ValueError as error:
                raise ValueError(f"{name} is not JSON: {error}") from error

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Requests have threads already, and indexing takes one.
        options.log_severity_level = 4  # Its errors are raised too.
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = _POOLED_OUTPUT if _POOLED_OUTPUT in outputs else outputs[0]
        self._modules = [each["type"].rpartition(".")[2] for each in settings("modules.json")]

        tokenizer = Tokenizer.from_file(str(files[TOKENIZER]))
        tokenizer.padding = None
        sentences = settings("sentence_bert_config.json")
        limits = (
            sentences.get("max_seq_length"),
            settings("tokenizer_config.json").get("model_max_length"),  # 1e30 means unknown.
            settings("config.json").get("max_position_embeddings"),
        )
        stated = [int(limit) for limit in limits if limit and float(limit) < 1e9]
        tokenizer.truncation = Truncation(min(stated, default=_DEFAULT_MAX_TOKENS))
        self._tokenizer = tokenizer.compile()
        self._lower_case = sentences.get("do_lower_case", False)

        pooling = settings("1_Pooling/config.json")
        self._pooling = _pooling_mode(pooling)
        self._pools_prompt = pooling.get("include_prompt", True) or self._pooling == "cls"

        usage = settings("config_sentence_transformers.json")
        prompts = usage.get("prompts") or {}
        default = prompts.get(usage.get("default_prompt_name"), "")
        self.query_prompt: str = prompts.get("query") or default
        passage = (prompts.get(name) for name in ("document", "passage", "corpus"))
        self.passage_prompt: str = next(filter(None, passage), default)

    def encode(self, text: str, *, prompt: str) -> bytes:
        text = prompt + text
        ids = np.array([self._tokenizer.encode(text.lower() if self._lower_case else text).ids])
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size).reshape(ids.shape),
        }
        feed = {name: known[name] for name in self._inputs if name in known}
        output = self._session.run([self._output], feed)[0][0]
        if output.ndim == 1:  # The graph has pooled the tokens itself.
            return pack(output)
        if missing := [name for name in self._modules if name not in _PLAIN_MODULES]:
            raise ValueError(f"its ONNX file lacks its {missing[0]} module")
        if self._pooling not in _POOLINGS:
            raise ValueError(f"its pooling, {self._pooling}, is not supported")
        if prompt and not self._pools_prompt:
            output = output[len(self._tokenizer.encode(prompt).ids) - 1 :]
        return pack(_POOLINGS[self._pooling](output))


def _pooling_mode(config: Mapping[str, Any]) -> str:
    """Read either `"pooling_mode": "cls"` or the older `"pooling_mode_cls_token": true`."""
    flags = [key for key, value in config.items() if key.startswith("pooling_mode_") and value]
    return str(config.get("pooling_mode") or "+".join(key.split("_")[2] for key in flags) or "mean")


def _digest(files: Mapping[str, Path]) -> str:
    digest = hashlib.sha256()
    for name, path in files.items():
        with path.open("rb") as file:
            digest.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]
