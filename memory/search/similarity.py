"""This module compares a query's vector with stored ones, on a scale that depends little on the model.

Products use einsum, since `@` starts BLAS threads that take ten times as long while a local model keeps the cores busy.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# With fewer vectors than this, their median says nothing about how alike unrelated texts are.
ENOUGH_FOR_A_BASELINE = 8
SHARED_DIRECTIONS, VECTORS_PER_DIRECTION = 3, 100
SAMPLE, BLOCK = 500, 512


def find_nearest(packed: bytes, query: Sequence[float], limit: int) -> dict[int, float]:
    """Return the positions of the closest vectors, and their closeness."""
    stored = np.frombuffer(packed, np.uint8).reshape(-1, len(query))
    shared = _shared_directions(stored)
    asked = np.array(query, np.float32)
    asked = _normalize(asked - np.einsum("kd,k->d", shared, np.einsum("kd,d->k", shared, asked)))
    # A block at a time stays in the processor's cache.
    cosines = np.concatenate([_cosines(stored[i : i + BLOCK], asked, shared) for i in range(0, len(stored), BLOCK)])
    # Unrelated texts are 0.1 alike to one model and 0.7 to another.
    baseline = min(float(np.median(cosines)), 0.9) if len(stored) >= ENOUGH_FOR_A_BASELINE else 0
    return {int(i): (float(cosines[i]) - baseline) / (1 - baseline) for i in np.argsort(-cosines)[:limit]}


def _shared_directions(stored: NDArray[np.uint8]) -> Floats:
    """Return the first principal components, which the comparison leaves out.

    Like stop words, they are the names and the tone that all of an owner's texts have.
    """
    sample = _normalize(_unpack(stored[:: 1 + len(stored) // SAMPLE]))
    directions = sample[: min(SHARED_DIRECTIONS, len(stored) // VECTORS_PER_DIRECTION)]
    for _ in range(8):
        pulled = np.einsum("nk,nd->kd", np.einsum("nd,kd->nk", sample, directions), sample)
        directions = np.ascontiguousarray(np.linalg.qr(pulled.T)[0].T, np.float32)
    return directions


def _cosines(block: NDArray[np.uint8], asked: Floats, shared: Floats) -> Floats:
    rows = _unpack(block)
    squared_lengths = np.einsum("nd,nd->n", rows, rows) - np.square(np.einsum("nd,kd->nk", rows, shared)).sum(axis=1)
    return np.asarray(np.einsum("nd,d->n", rows, asked) / np.sqrt(np.maximum(squared_lengths, 1)))


def _unpack(rows: NDArray[np.uint8]) -> Floats:
    return np.subtract(rows, 128, dtype=np.float32)


def _normalize(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-9))
