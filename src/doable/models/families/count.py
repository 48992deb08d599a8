import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from doable.arrays import Array, Tensor
from doable.graph.schema import Node
from doable.models.families.base import Family
from doable.models.families.numerics import capped_exp, scipy, tabulated


@dataclass(frozen=True)
class Count(Family):
    """Negative binomial on the log scale, with variance `mean + overdispersion * mean**2`."""

    typical: float = 0.0

    type = "count"
    sample_cells = (1, 3)
    requirement = "a whole number from 0 up"
    bounds = (0.0, math.inf)
    discrete = True
    log_link = True

    @classmethod
    def learn(cls, name: str, node: Node, seen: Array) -> Self:
        return cls(name, math.log(abs(seen).mean() + 0.5 / len(seen)))

    @property
    def intercepts(self) -> dict[str, float]:
        return {"log_mean": self.typical}

    @property
    def spreads(self) -> dict[str, float]:
        return {"overdispersion": 0.3}

    def distribution(self, pm: Any, eta: Tensor, spread: Tensor) -> Tensor:
        return pm.NegativeBinomial.dist(mu=pm.math.exp(eta[0]), alpha=1 / spread[0])

    def mean(self, eta: Array, spread: Array) -> Array:
        return capped_exp(eta[0])

    def log_density(self, y: Array, eta: Array, spread: Array) -> Array:
        return np.asarray(scipy.stats.nbinom.logpmf(y, *_size_and_chance(eta[0], spread[0])))

    def cdf(self, y: Array, eta: Array, spread: Array) -> Array:
        size, chance = _size_and_chance(eta[0], spread[0])
        return np.where(y < 0, 0.0, scipy.special.betainc(size, np.floor(np.maximum(y, 0)) + 1, chance))

    def draw(self, noise: Array, eta: Array, spread: Array) -> Array:
        return np.asarray(np.ceil(np.exp(tabulated(_log_quantile, noise[0], eta[0], spread[0]))) - 1)


def _size_and_chance(eta: Array, spread: Array) -> tuple[Array, Array]:
    return 1 / spread, 1 / (1 + np.exp(np.clip(eta, -20, 30)) * spread)


def _log_quantile(u: Array, eta: Array, spread: Array) -> Array:
    """The cdf at k is a beta integral with k + 1 as a parameter, which makes its inverse smooth."""
    size, chance = _size_and_chance(eta, spread)
    return np.asarray(np.log(np.maximum(scipy.special.btdtrib(size, u, chance), 1e-30)))
