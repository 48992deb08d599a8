"""A term is one addend of a node's linear predictors. It builds its columns once, for NumPy and PyTensor."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

import numpy as np

from doable.arrays import Array, Tensor


@dataclass(frozen=True)
class Basis:
    """Turns one node's values into columns, by looking them up in a table or interpolating between its rows."""

    node: str
    labels: tuple[str, ...]
    table: Array
    knots: Array | None = None
    """The value at each row of the table. Without knots, a value is a row number."""
    bounded: bool = True
    """Whether the columns stay level beyond the outer knots."""

    def columns(self, x: Tensor, xp: Any = np) -> Tensor:
        if self.knots is None:
            return xp.take(self.table, x.astype("int64"), axis=0)
        x = xp.clip(x, self.knots[0], self.knots[-1]) if self.bounded else x
        slopes = np.diff(self.table, axis=0) / np.diff(self.knots)[:, None]
        if len(slopes) == 1:
            return self.table[0] + slopes[0] * (x - self.knots[0])[..., None]
        piece = xp.searchsorted(self.knots[1:-1], x)
        offset = (x - xp.take(self.knots, piece))[..., None]
        return xp.take(self.table, piece, axis=0) + xp.take(slopes, piece, axis=0) * offset


@dataclass(frozen=True)
class Term:
    """Coefficients on the product of some bases, shaped (group, column, predictor).

    Each is `mean + sd * scale * e`, with `e` standard normal, or half-normal if `one_sided`.
    """

    name: str
    bases: tuple[Basis, ...]
    sd: Array
    """For each column."""
    mean: Array | None = None
    """For each column and predictor. None is 0."""
    scale: Literal["fixed", "positive", "signed"] = "fixed"
    """Fixed at 1, or learned under a half-normal or a normal prior."""
    scale_sd: float = 1.0
    one_sided: bool = False
    group: str | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        def cross(left: tuple[str, ...], right: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(f"{a} * {b}" for a in left for b in right)

        return reduce(cross, (basis.labels for basis in self.bases)) if self.bases else ("1",)

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*(basis.node for basis in self.bases), *([self.group] if self.group else []))

    def columns(self, values: dict[str, Tensor], xp: Any = np) -> Tensor:
        """The last axis counts the columns, and the others broadcast against the values."""
        if not self.bases:
            return np.ones((1, 1))
        product = self.bases[-1].columns(values[self.bases[-1].node], xp)
        for basis in reversed(self.bases[:-1]):
            factor = basis.columns(values[basis.node], xp)
            product = xp.concatenate(
                [factor[..., i, None] * product for i in range(len(basis.labels))], axis=-1
            )
        return product
