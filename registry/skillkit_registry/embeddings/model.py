"""The interface to an embedding model, and the settings that choose one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from skillkit.errors import SkillkitError

KEY_VARIABLE = "SKILLKIT_EMBEDDINGS_KEY"


@dataclass(frozen=True)
class EmbeddingSettings:
    model: str
    """A folder or a name on the Hugging Face Hub, or with `url` the endpoint's name for it."""
    url: str | None = field(default=None, repr=False)
    key: str = field(default="", repr=False)


class EmbeddingError(SkillkitError):
    """The model cannot be used for now."""


class RefusedTextError(EmbeddingError):
    """The model gave no vectors for these texts, but may for others."""


class EmbeddingModel(Protocol):
    """Turns texts into vectors of length 1, which are packed as `vectors.pack` does."""

    def identify(self) -> str:
        """Load the model or check that it answers, and return what identifies its vectors."""

    def is_same(self, identity: str, other: str) -> bool:
        """Return whether vectors that were made under these two identities can be compared."""

    def embed_query(self, text: str) -> bytes: ...

    def embed_passages(self, texts: Sequence[str]) -> list[bytes]: ...
