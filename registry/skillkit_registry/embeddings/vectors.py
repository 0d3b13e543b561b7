"""Packs vectors as bytes, and searches them in memory."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skillkit_registry.embeddings.model import RefusedTextError

FLOAT = np.dtype("<f4")
_REMOVED = -1


def pack(values: ArrayLike) -> bytes:
    """Scale a vector to length 1, so that a dot product is a cosine, and return its bytes."""
    vector = np.asarray(values, np.float64)
    with np.errstate(over="ignore"):
        length = np.linalg.norm(vector)
    if not 0 < length < np.inf:
        raise RefusedTextError(
            "the model gave a vector that is zero or not finite", hint="Choose another model."
        )
    return (vector / length).astype(FLOAT).tobytes()


class VectorMatrix:
    """Holds one vector for each skill. One thread may change it while others search."""

    def __init__(self) -> None:
        self._row_of: dict[int, int] = {}
        self._code_of: dict[str, int] = {}
        self._vectors: NDArray[np.float32] = np.empty((0, 0), FLOAT)
        self._pks = np.empty(0, np.int64)
        self._codes = np.empty(0, np.int32)
        self._rows = 0

    def __len__(self) -> int:
        return int(np.count_nonzero(self._codes[: self._rows] != _REMOVED))

    def put(self, pk: int, namespace: str, packed: bytes) -> None:
        vector = np.frombuffer(packed, FLOAT)
        row = self._row_of.setdefault(pk, self._rows)
        if row == len(self._pks):
            capacity = max(1024, 2 * row)
            vectors = self._vectors.reshape(row, len(vector))
            self._vectors = _grown(vectors, capacity)
            self._pks, self._codes = _grown(self._pks, capacity), _grown(self._codes, capacity)
        self._vectors[row], self._pks[row] = vector, pk
        self._codes[row] = self._code_of.setdefault(namespace, len(self._code_of))
        self._rows = len(self._row_of)  # This comes last, so that a search reads only whole rows.

    def remove(self, pk: int) -> None:
        if (row := self._row_of.get(pk)) is not None:
            self._codes[row] = _REMOVED

    def nearest(
        self, packed: bytes, namespaces: Iterable[str], limit: int
    ) -> list[tuple[int, float]]:
        """Return the keys and cosines of the nearest skills in `namespaces`, best first."""
        query, size = np.frombuffer(packed, FLOAT), self._rows
        wanted = [self._code_of[name] for name in namespaces if name in self._code_of]
        rows = np.flatnonzero(np.isin(self._codes[:size], wanted))
        if not len(rows) or limit < 1:
            return []
        # Unlike `@`, `vecdot` starts no threads, and rounds a row alike wherever it stands.
        if len(rows) < size // 4:  # Copying rows out pays only if they are few.
            cosines = np.vecdot(self._vectors[rows], query)
        else:
            cosines = np.vecdot(self._vectors[:size], query)[rows]
        if len(rows) > limit:
            near = cosines >= np.partition(cosines, -limit)[-limit]
            rows, cosines = rows[near], cosines[near]
        pks = self._pks[rows]
        return [(int(pks[at]), float(cosines[at])) for at in np.lexsort((-pks, -cosines))[:limit]]


def _grown(array: NDArray[Any], capacity: int) -> NDArray[Any]:
    larger = np.empty((capacity, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
