"""Every curve of every variable, numbered, and the columns that their products make."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from doable.arrays import Array
from doable.models.flexible import kernels
from doable.models.flexible.variables import CODES, SHARES, Curve, Variable

type Product = tuple[int, int, int, int]
"""Factor numbers: the arm's, then those of up to three variables in falling order. Factor 0 is 1."""

ONE: Product = (0, 0, 0, 0)
CHUNK = 512
"""Rows are taken this many at a time, which keeps their columns in the processor's cache."""


class Dictionary:
    """Variable 0 is the arm. Its factors are the constant, each arm's indicator, then each one centred."""

    def __init__(self, variables: Sequence[Variable], arm: Array, count: int = 1) -> None:
        indicators = list(np.eye(count)) if count > 1 else []
        heights = [np.ones(count), *indicators, *(row - 1 / count for row in indicators[1:])]
        self.arms = range(1, 1 + len(indicators))
        self.contrasts = range(self.arms.stop, len(heights))
        self.variables = [Variable(arm, np.arange(count), [Curve("arm", h) for h in heights]), *variables]
        self.codes = np.array([variable.codes for variable in self.variables], dtype=np.uint8)
        self.curves = [curve for variable in self.variables for curve in variable.curves]
        sizes = [len(variable.curves) for variable in self.variables]
        self.owners = np.repeat(np.arange(len(sizes)), sizes)
        self.starts = np.cumsum([0, *sizes])
        self.shares = np.concatenate([np.ones(sizes[0]), *map(_shares, variables)])
        self.table = np.zeros((len(self.curves), CODES), dtype=np.float32)
        for row, curve in zip(self.table, self.curves, strict=True):
            row[: len(curve.heights)] = curve.heights
        for number in range(1, len(sizes)):
            # Scaled over all rows, whatever their arm, and the more strictly the longer its tail: a
            # curve that is small in one arm cannot then be given a weight that explodes in the other.
            own = self.table[self.starts[number] : self.starts[number + 1]]
            typical = np.sqrt(own**2 @ np.bincount(self.codes[number], minlength=CODES) / len(arm))
            own /= np.sqrt(typical * np.abs(own).max(axis=1))[:, None]

    def factors(self, variable: int) -> range:
        return range(self.starts[variable], self.starts[variable + 1])

    def main_effects(self, variables: Iterable[int]) -> list[Product]:
        """Each number's line, and an indicator for each level."""
        factors = (factor for variable in variables for factor in self.factors(variable))
        return [(0, f, 0, 0) for f in factors if self.curves[f].is_main]

    def usual_ridges(self, variables: range) -> dict[str, list[Product]]:
        """The families of effects that real data has many of, each too weak to be found alone."""
        mains = self.main_effects(variables)
        bends = [(0, f, 0, 0) for v in variables for f in self.factors(v) if self.curves[f].kind == "bend"]
        return {"main effects": mains, "bends": bends, "main effects by arm": self.by_arm(mains)}

    def by_arm(self, products: Sequence[Product]) -> list[Product]:
        """How each of these differs between arms."""
        return [(arm, a, b, c) for arm in self.contrasts for _, a, b, c in products]

    def columns(
        self,
        products: Sequence[Product],
        rows: Array,
        *,
        scale: Array | None = None,
        arm: int | None = None,
        dtype: type = np.float64,
    ) -> Iterator[tuple[Array, Array]]:
        """For each chunk of the rows, its row numbers and its columns, shaped (product, row).

        `scale` multiplies each row, and `arm` puts every row in that arm.
        """
        factors = np.array(products, dtype=np.int64).reshape(-1, 4)
        for start in range(0, len(rows), CHUNK):
            chunk = rows[start : start + CHUNK]
            codes = self.codes.take(chunk, axis=1)
            if arm is not None:
                codes[0] = arm
            out: Array = np.empty((len(factors), len(chunk)), dtype=dtype)
            own: Array = np.ones(len(chunk), dtype) if scale is None else scale[chunk].astype(dtype)
            kernels.multiply(self.table, self.owners, codes, factors, own, out)
            yield chunk, out

    def predict(self, products: Sequence[Product], coefficients: Array, arm: int | None = None) -> Array:
        """`coefficients` are shaped (..., product), and the result (..., row)."""
        used = np.flatnonzero(np.atleast_2d(coefficients).any(axis=0)).tolist()
        chunks = self.columns([products[k] for k in used], np.arange(self.codes.shape[1]), arm=arm)
        return np.concatenate([coefficients[..., used] @ columns for _, columns in chunks], axis=-1)


def times(product: Product, factor: int) -> Product:
    """The product, which must have a free place, with one more factor."""
    arm, a, b, _ = product
    return (arm, factor, a, b) if factor > a else (arm, a, factor, b) if factor > b else (arm, a, b, factor)


def without(product: Product, factor: int) -> Product:
    arm, a, b, c = product
    return (arm, b, c, 0) if factor == a else (arm, a, c, 0) if factor == b else (arm, a, b, 0)


def _shares(variable: Variable) -> Array:
    counts = Counter(curve.kind for curve in variable.curves)
    shares = np.array([SHARES[curve.kind] / counts[curve.kind] for curve in variable.curves])
    return np.asarray(shares / shares.sum())
