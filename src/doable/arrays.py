"""Array types, and the little array work that every layer shares."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Tensor = Any
"""A PyTensor variable. Only the modules that build PyMC models import PyTensor itself."""


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-np.clip(x, -700, 700))))


def distinct_rows(columns: Sequence[Array], length: int) -> tuple[Array, Array]:
    """One index for each distinct row, in an order that ignores the rows' own, and each row's place in it."""
    key = np.zeros(length, dtype=np.int64)
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        if (int(key.max(initial=0)) + 1) * len(values) >= 2**62:
            key = np.unique(key, return_inverse=True)[1]
        key = key * len(values) + codes
    _, first, place = np.unique(key, return_index=True, return_inverse=True)
    return first, place


def resample(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Indices drawn in proportion to the weights, evenly spaced so that they add little noise."""
    cumulative = weights.cumsum()
    return np.asarray(np.searchsorted(cumulative, (rng.random() + np.arange(count)) / count * cumulative[-1]))
