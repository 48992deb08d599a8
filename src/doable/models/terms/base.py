"""A term is one addend of a node's linear predictors. It builds its columns once, for NumPy and PyTensor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

import numpy as np

from doable.arrays import Array, Tensor


@dataclass(frozen=True)
class Basis:
    """Turns one node's values into columns, by looking them up in a table or interpolating between its
    rows."""

    node: str
    labels: tuple[str, ...]
    table: Array
    knots: Array | None = None
    """The value at each row of the table. Without knots, a value is a row number."""
    bounded: bool = True
    """Whether the columns stay level beyond the outer knots."""

    def columns(self, x: Tensor, xp: Any = np) -> Tensor:
        return self._interpolate(self.table, x, xp, lambda table, row: xp.take(table, row, axis=0))

    def combined(self, x: Array, coefficients: Array) -> Array:
        """`columns(x) @ coefficients` for values that differ by draw, without ever building the columns."""
        first = len(self.table) * np.arange(len(coefficients))[:, None]

        def look_up(curves: Array, row: Array) -> Array:
            return np.take(curves.reshape(-1, curves.shape[-1]), first + row, axis=0)

        return np.asarray(self._interpolate(self.table @ coefficients, x, np, look_up))

    def _interpolate(
        self, table: Array, x: Tensor, xp: Any, look_up: Callable[[Array, Tensor], Tensor]
    ) -> Tensor:
        if self.knots is None:
            return look_up(table, x.astype("int64"))
        x = xp.clip(x, self.knots[0], self.knots[-1]) if self.bounded else x
        slopes = np.diff(table, axis=-2, append=0) / np.diff(self.knots, append=np.inf)[:, None]
        piece = xp.searchsorted(self.knots[1:-1], x) if len(self.knots) > 2 else np.zeros((), dtype=int)
        return look_up(table, piece) + look_up(slopes, piece) * (x - xp.take(self.knots, piece))[..., None]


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
