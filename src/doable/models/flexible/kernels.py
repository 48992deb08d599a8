"""The loops over rows, compiled by Numba."""

from collections.abc import Callable
from typing import cast

import numba
import numpy as np

from doable.arrays import Array


def compiled[F: Callable[..., object]](function: F) -> F:
    """Without the interpreter's lock, so that a study's fits can run side by side."""
    fastmath = {"reassoc", "contract", "arcp"}
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath)(function))


@compiled
def multiply(table: Array, owners: Array, codes: Array, products: Array, scale: Array, out: Array) -> None:
    """Fill `out` (product, row) with each product's four factors, looked up by code, times `scale`."""
    place = np.full(len(table), -1)
    count = 0
    for factor in products.ravel():
        if place[factor] < 0:
            place[factor] = count
            count += 1
    values = np.empty((count, codes.shape[1]), dtype=np.float32)
    for factor in np.flatnonzero(place >= 0):
        curve, own, row = table[factor], codes[owners[factor]], values[place[factor]]
        for i in range(len(own)):
            row[i] = curve[own[i]]
    for k in range(len(products)):
        a, b = values[place[products[k, 0]]], values[place[products[k, 1]]]
        c, d = values[place[products[k, 2]]], values[place[products[k, 3]]]
        column = out[k]
        for i in range(len(scale)):
            column[i] = scale[i] * a[i] * b[i] * c[i] * d[i]


@compiled
def add_by_code(codes: Array, starts: Array, values: Array, sums: Array) -> None:
    """Add each row of `values` to the row of `sums` for its code, in every variable."""
    for variable in range(len(codes)):
        for i in range(len(values)):
            total, row = sums[starts[variable] + codes[variable, i]], values[i]
            for j in range(len(row)):
                total[j] += row[j]
