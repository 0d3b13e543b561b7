"""Gets vectors from an OpenAI-compatible `/embeddings` endpoint."""

import re
from collections.abc import Sequence
from functools import lru_cache

import httpx
import numpy as np
from pydantic import BaseModel, Field, ValidationError

from skillkit.errors import ConfigError
from skillkit.outbound.client import GuardedTransport, parse_url
from skillkit.outbound.errors import OutboundError
from skillkit_registry.embeddings.model import KEY_VARIABLE, EmbeddingError, RefusedTextError
from skillkit_registry.embeddings.vectors import FLOAT, pack

QUERY_SECONDS = 2
BATCH_SECONDS = 60
MAX_DIMENSIONS = 8192
_BYTES_PER_NUMBER = 48  # Some servers indent their JSON.
_PROBE = "Fill in a PDF form, then chart the quarter's sales."
_SIGNS = 128
# Any other status may be about one text: llama.cpp gives a long one 500, and a firewall gives 403.
_BUSY = (429, 503)
_HINT = (
    "Check that --embeddings-url is an OpenAI-compatible API, such as https://HOST/v1, that it "
    f"has the model in --embeddings, and that its key is in {KEY_VARIABLE}."
)


class _Embedding(BaseModel):
    index: int = 0  # Gemini leaves out a zero.
    embedding: list[float] = Field(min_length=1, max_length=MAX_DIMENSIONS, fail_fast=True)


class _Reply(BaseModel):
    data: list[_Embedding] = Field(fail_fast=True)


class EndpointModel:
    """Its errors quote nothing of a reply, which may repeat the key or a private text."""

    def __init__(self, url: str, name: str, key: str) -> None:
        try:
            base = parse_url(url)
        except OutboundError as error:
            raise ConfigError(f"--embeddings-url: {error.message}", hint=_HINT) from None
        if not re.fullmatch(r"[!-~]*", key):
            raise ConfigError(
                f"{KEY_VARIABLE} has a space or a character that is not ASCII",
                hint="Set it to the key alone.",
            )
        path = base.path.rstrip("/").removesuffix("/embeddings")
        self._url = base.copy_with(path=f"{path}/embeddings")
        self._name = name
        self._headers = {"authorization": f"Bearer {key}"} if key else {}
        self._size = 0

    def identify(self) -> str:
        """Return the model's name, its dimension and the signs of a fixed text's vector.

        A name alone is not enough: llama.cpp ignores it, and an Ollama tag can move.
        """
        self._request([_PROBE], BATCH_SECONDS)  # The server may have to load the model first.
        (packed,) = self._request([_PROBE], QUERY_SECONDS)
        self._size, vector = len(packed), np.frombuffer(packed, FLOAT)
        return f"{self._name} {len(vector)} {np.packbits(vector[:_SIGNS] > 0).tobytes().hex()}"

    @staticmethod
    @lru_cache(maxsize=64)
    def is_same(identity: str, other: str) -> bool:
        """Allow a few signs to differ, since a server does not round alike every time."""
        (model, _, signs), (other_model, _, others) = (
            each.rpartition(" ") for each in (identity, other)
        )
        return model == other_model and (int(signs, 16) ^ int(others, 16)).bit_count() <= 6

    def embed_query(self, text: str) -> bytes:
        return self._embed([text], QUERY_SECONDS)[0]

    def embed_passages(self, texts: Sequence[str]) -> list[bytes]:
        return self._embed(texts, BATCH_SECONDS)

    def _embed(self, texts: Sequence[str], seconds: float) -> list[bytes]:
        vectors = self._request(texts, seconds)
        if any(len(vector) != self._size for vector in vectors):
            raise RefusedTextError("the endpoint's vectors have changed in size", hint=_HINT)
        return vectors

    def _request(self, texts: Sequence[str], seconds: float) -> list[bytes]:
        body = {"model": self._name, "input": list(texts)}
        request = httpx.Request("POST", self._url, headers=self._headers, json=body)
        most = len(texts) * MAX_DIMENSIONS * _BYTES_PER_NUMBER
        transport = GuardedTransport(allow_private=True, seconds=seconds, max_bytes=most)
        try:
            reply = transport.handle_request(request)
        except OutboundError as error:
            # A batch may have a text that hangs the server. A search must not wait to find out.
            kind = EmbeddingError if seconds == QUERY_SECONDS else RefusedTextError
            raise kind(error.message, hint=_HINT) from None
        if not reply.is_success:
            kind = EmbeddingError if reply.status_code in _BUSY else RefusedTextError
            raise kind(f"the endpoint answered {reply.status_code}", hint=_HINT)
        try:
            data = _Reply.model_validate_json(reply.content).data
        except ValidationError:
            data = []
        if len(data) != len(texts):
            raise RefusedTextError("the endpoint did not send a vector for each text", hint=_HINT)
        return [pack(each.embedding) for each in sorted(data, key=lambda each: each.index)]
