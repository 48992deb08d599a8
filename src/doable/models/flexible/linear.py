"""The linear model on a fixed list of columns: those that are always in, then the candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from doable.arrays import Array
from doable.models.flexible.dictionary import ONE, Dictionary, Product

PRODUCT_SDS = np.array([0.08, 0.35, 1.5])
RIDGE_SDS = np.geomspace(1e-4, 1.0, 25)
"""All in the outcome's unit. A ridge's sd is equally likely to be any of these."""


@dataclass(frozen=True)
class Backbone:
    """The columns that every model has. The first are all but unshrunk. Each ridge after them shares one
    learned prior variance: the main effects, say."""

    products: list[Product]
    wide: int
    ridges: dict[str, slice]

    @classmethod
    def of(
        cls, dictionary: Dictionary, unshrunk: Sequence[Product], shrunk: dict[str, list[Product]]
    ) -> Self:
        products = [ONE, *((arm, 0, 0, 0) for arm in dictionary.arms), *unshrunk]
        wide, ridges = len(products), {}
        for name, ridge in shrunk.items():
            if ridge:
                ridges[name] = slice(len(products), len(products) + len(ridge))
            products += ridge
        return cls(products, wide, ridges)

    def variances(self, wide_sd: float, ridge_sds: dict[str, float]) -> Array:
        variances = np.full(len(self.products), wide_sd**2)
        for name, ridge in self.ridges.items():
            variances[ridge] = ridge_sds[name] ** 2
        return variances


@dataclass(frozen=True)
class Model:
    ridge_sds: dict[str, float]
    widths: dict[Product, int]
    """For each product in the model, the place of its prior sd in `PRODUCT_SDS`."""

    def variances(self, pool: Sequence[Product]) -> Array:
        """0 for a product that is out."""
        return np.append(PRODUCT_SDS**2, 0)[[self.widths.get(product, -1) for product in pool]]


class Solved:
    """The normal posterior of the coefficients. Columns with a prior variance of 0 are out."""

    def __init__(self, gram: Array, pull: Array, variances: Array) -> None:
        self.inside = np.flatnonzero(variances)
        precision = gram[self.inside[:, None], self.inside] + np.diag(1 / variances[self.inside])
        precision[np.diag_indices_from(precision)] *= 1 + 1e-12  # copies of a column, and next to no noise
        self._root = cholesky(precision, lower=True, check_finite=False)
        self.mean = self.solve(pull)

    def solve(self, pulls: Array) -> Array:
        """Along the last axis."""
        solved = np.zeros(pulls.shape)
        solved[..., self.inside] = cho_solve(
            (self._root, True), pulls[..., self.inside].T, check_finite=False
        ).T
        return solved

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((len(self.inside), count))
        draws = np.tile(self.mean, (count, 1))
        draws[:, self.inside] += solve_triangular(
            self._root, noise, lower=True, trans="T", check_finite=False
        ).T
        return draws

    def integrated_out(self, gram: Array, pull: Array, others: slice) -> tuple[Array, Array]:
        """The other columns' Gram matrix and pull, once these are integrated out."""
        shadows = solve_triangular(self._root, gram[self.inside, others], lower=True, check_finite=False)
        return gram[others, others] - shadows.T @ shadows, pull[others] - self.mean @ gram[:, others]


def ridge_sd(
    gram: Array, pull: Array, variances: Array, ridge: slice, unit: float, rng: np.random.Generator
) -> float:
    """A draw of one ridge's sd, in units, with every coefficient integrated out."""
    rest = variances.copy()
    rest[ridge] = 0
    own_gram, own_pull = Solved(gram, pull, rest).integrated_out(gram, pull, ridge)
    sizes, directions = np.linalg.eigh(own_gram)
    tried = (unit * RIDGE_SDS[:, None]) ** 2
    spread = 1 + np.maximum(sizes, 0) * tried
    heights = ((own_pull @ directions) ** 2 * tried / spread - np.log(spread)).sum(axis=1) / 2
    return float(RIDGE_SDS[np.argmax(heights + rng.gumbel(size=len(heights)))])
