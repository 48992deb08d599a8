import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from doable.arrays import Array, Tensor
from doable.graph.schema import Node
from doable.models.families.base import EDGE, Family, beyond
from doable.models.families.numerics import scipy


@dataclass(frozen=True)
class Continuous(Family):
    """Normal, in the data's own units."""

    centre: float = 0.0
    sd: float = 1.0

    type = "continuous"
    sample_cells = (-1, 1)

    @classmethod
    def learn(cls, name: str, node: Node, seen: Array) -> Self:
        return cls(name, float(seen.mean()), float(seen.std()) or 1.0)

    @property
    def intercepts(self) -> dict[str, float]:
        return {"mean": self.centre}

    @property
    def spreads(self) -> dict[str, float]:
        return {"sigma": self.sd / 2}

    @property
    def unit(self) -> float:
        return 1.5 * self.sd

    def distribution(self, pm: Any, eta: Tensor, spread: Tensor) -> Tensor:
        return pm.Normal.dist(eta[0], spread[0])

    def mean(self, eta: Array, spread: Array) -> Array:
        return np.asarray(eta[0])

    def log_density(self, y: Array, eta: Array, spread: Array) -> Array:
        return np.asarray(-0.5 * ((y - eta[0]) / spread[0]) ** 2 - np.log(spread[0] * math.sqrt(math.tau)))

    def cdf(self, y: Array, eta: Array, spread: Array) -> Array:
        return np.asarray(scipy.special.ndtr((y - eta[0]) / spread[0]))

    def draw(self, noise: Array, eta: Array, spread: Array) -> Array:
        u, further = beyond(noise)
        return np.asarray(eta[0] + spread[0] * (scipy.special.ndtri(u) + further))

    def abduct(self, y: Array, fresh: Array, eta: Array, spread: Array) -> Array:
        noise = super().abduct(y, fresh, eta, spread)
        further = (y - self.draw(noise, eta, spread)) / spread[0]
        return np.asarray(noise + further * np.isin(noise, (EDGE, 1 - EDGE)))
