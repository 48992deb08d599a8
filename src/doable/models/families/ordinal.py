from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from doable.arrays import Array, Tensor, sigmoid
from doable.data.spelling import MISSING
from doable.errors import InputError
from doable.graph.schema import Node
from doable.models.families.levelled import Levelled, as_numbers, natural_order


@dataclass(frozen=True)
class Ordinal(Levelled):
    """Ordered logistic. The spreads are the inner levels' widths, and the cutpoints centre on 0."""

    type = "ordinal"
    sample_cells = ("1", "2", "3", "4")

    @classmethod
    def learn(cls, name: str, node: Node, seen: Array) -> Self:
        if node.levels:
            return cls(name, node.levels)
        levels = natural_order(np.array([label for label in set(seen) if label.casefold() not in MISSING]))
        if as_numbers(levels) is None:
            raise InputError(
                f"{name!r} is ordinal and its values are words. "
                "Give their order as `levels: [lowest, ..., highest]`."
            )
        return cls(name, tuple(map(str, levels)))

    @property
    def scores(self) -> Array:
        """Levels that are rising numbers count as those, and others as 0, 1, 2, ..."""
        numbers = as_numbers(self.levels)
        return super().scores if numbers is None or (np.diff(numbers) <= 0).any() else numbers

    @property
    def intercepts(self) -> dict[str, float]:
        return {"location": 0.0}

    @property
    def spreads(self) -> dict[str, float]:
        return {f"width of {level}": 4 / len(self.levels) for level in self.levels[1:-1]}

    def distribution(self, pm: Any, eta: Tensor, spread: Tensor) -> Tensor:
        edges = pm.math.concatenate([np.zeros(1), spread.cumsum()])
        return pm.OrderedLogistic.dist(eta=eta[0], cutpoints=edges - edges.mean())

    def probabilities(self, eta: Array, spread: Array) -> Array:
        edges = np.concatenate([np.zeros((1, *spread.shape[1:])), spread.cumsum(axis=0)])
        at_most = [sigmoid(cutpoint - eta[0]) for cutpoint in edges - edges.mean(axis=0)]
        return np.stack([at_most[0], *(high - low for low, high in pairwise(at_most)), 1 - at_most[-1]])
