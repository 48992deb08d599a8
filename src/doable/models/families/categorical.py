from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from doable.arrays import Array, Tensor
from doable.graph.schema import Node
from doable.models.families.base import TINY
from doable.models.families.levelled import Levelled, natural_order


@dataclass(frozen=True)
class Categorical(Levelled):
    """Softmax with a predictor for every level, so that no level is special. Drawn by Gumbel-max."""

    type = "categorical"
    sample_cells = ("a", "b", "c")
    ordered = False

    @classmethod
    def learn(cls, name: str, node: Node, seen: Array) -> Self:
        return cls(name, node.levels or natural_order(seen))

    @property
    def intercepts(self) -> dict[str, float]:
        return dict.fromkeys(self.levels, 0.0)

    def distribution(self, pm: Any, eta: Tensor, spread: Tensor) -> Tensor:
        return pm.Categorical.dist(logit_p=eta.T)

    def probabilities(self, eta: Array, spread: Array) -> Array:
        weights = np.exp(eta - eta.max(axis=0))
        return np.asarray(weights / weights.sum(axis=0))

    @property
    def noise_size(self) -> int:
        return len(self.levels)

    def draw(self, noise: Array, eta: Array, spread: Array) -> Array:
        return np.asarray((eta - np.log(-np.log(noise))).argmax(axis=0), dtype=float)

    def abduct(self, y: Array, fresh: Array, eta: Array, spread: Array) -> Array:
        # Gumbel-max is a race of exponential clocks. The winner's time is Exp(1) whoever wins,
        # and every other clock, having no memory, runs on afresh from then.
        rates, clocks = self.probabilities(eta, spread), -np.log(fresh)
        won = [y == code for code in range(len(self.levels))]
        first = sum(clock * wins for clock, wins in zip(clocks, won, strict=True))
        times = [rate * first + clock * ~wins for rate, clock, wins in zip(rates, clocks, won, strict=True)]
        return np.asarray(np.clip(np.exp(-np.stack(times)), 1e-300, 1 - TINY))
