"""What every node type provides.

A node's value is a function of `eta`, its linear predictors; `spread`, its positive nuisance
parameters; and uniform noise. Each has one leading axis that counts them, and the other axes broadcast.
Methods that build PyMC graphs are handed the `pm` module, so that queries never import it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from doable.arrays import Array, Tensor
from doable.errors import InputError
from doable.graph.schema import Node

FAMILIES: dict[str, type["Family"]] = {}
TINY = 1e-12
EDGE = 1e-9
"""A float cannot say how far out an outlier is by its rank. Abducted noise stops this close to 0 or 1, and
runs on past them by the rest of the way, which `beyond` reads back."""

type Value = float | int | bool | str


@dataclass(frozen=True)
class Family(ABC):
    name: str

    type: ClassVar[str]
    keys: ClassVar[tuple[str, ...]] = ()
    """Which of the keys `levels`, `noise` and `censored` the type takes."""
    sample_cells: ClassVar[tuple[float | str, ...]]
    requirement: ClassVar[str] = "a finite number"
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    discrete: ClassVar[bool] = False
    ordered: ClassVar[bool] = True
    amount: ClassVar[bool] = True
    """Whether 0 stands for the value where a `when` node does not exist."""
    log_link: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "type" in vars(cls):
            FAMILIES[cls.type] = cls

    # Values

    @classmethod
    @abstractmethod
    def learn(cls, name: str, node: Node, seen: Array) -> Self:
        """The family for a node, scaled to the cells seen: labels if it takes `levels`, else numbers."""

    @classmethod
    def example(cls, name: str, node: Node) -> Self:
        """The family for a node that has no data, for simulations."""
        return cls.learn(
            name, node, np.array(cls.sample_cells, dtype=object if "levels" in cls.keys else float)
        )

    def encode(self, cells: Array) -> Array:
        """Cells as floats, with NaN for the missing."""
        low, high = self.bounds
        wrong = (cells < low) | (cells > high) | (self.discrete & (cells % 1 > 0))
        if wrong.any():
            raise InputError(
                f"{self.name!r} is a {self.type}, so it must be {self.requirement}, got {cells[wrong][0]:g}."
            )
        return cells

    def parse(self, value: Value) -> float:
        return float(self.encode(np.array([number(self.name, value)]))[0])

    def show(self, value: float) -> Value:
        return int(value) if self.discrete else float(value)

    # Parameters

    @property
    @abstractmethod
    def intercepts(self) -> dict[str, float]:
        """The linear predictors by name, each with a typical value."""

    @property
    def spreads(self) -> dict[str, float]:
        """The nuisance parameters by name, each with a typical value."""
        return {}

    @property
    def unit(self) -> float:
        """The size of a large change in a linear predictor. Priors scale with it."""
        return 1.0

    @property
    def candidates(self) -> tuple[Self, ...]:
        """The noise laws among which a fit chooses."""
        return (self,)

    @property
    def law_name(self) -> str:
        return self.type

    # In PyMC

    @property
    def signature(self) -> Hashable:
        """Families with one signature share a compiled likelihood."""
        return self.type

    @property
    def native(self) -> bool:
        """Whether `distribution` is one of PyMC's own, with `log_likelihood` as its density."""
        return True

    @abstractmethod
    def distribution(self, pm: Any, eta: Tensor, spread: Tensor) -> Tensor: ...

    def log_likelihood(self, pm: Any, y: Tensor, censored: Tensor, eta: Tensor, spread: Tensor) -> Tensor:
        return pm.logp(self.distribution(pm, eta, spread), y.astype("int64") if self.discrete else y)

    # In NumPy

    @abstractmethod
    def mean(self, eta: Array, spread: Array) -> Array: ...

    @abstractmethod
    def log_density(self, y: Array, eta: Array, spread: Array) -> Array: ...

    @abstractmethod
    def cdf(self, y: Array, eta: Array, spread: Array) -> Array: ...

    def below(self, y: Array, eta: Array, spread: Array) -> Array:
        """P(Y < y)."""
        return self.cdf(np.ceil(y) - 1 if self.discrete else y, eta, spread)

    def is_trusted(self, y: Array, eta: Array, weights: Array) -> bool:
        """Whether a fit may choose this candidate, should the data favour it."""
        return True

    def is_determined(self, y: Array, eta: Array, spread: Array) -> bool:
        """Whether the parents leave no noise at all, which makes the prior decide the intervals."""
        return (
            len(spread) == 1 and not self.discrete and bool(spread.mean() < 1e-3 * max(self.spreads.values()))
        )

    @property
    def noise_size(self) -> int:
        return 1

    @abstractmethod
    def draw(self, noise: Array, eta: Array, spread: Array) -> Array:
        """The value that the noise produces: for an ordered type, the quantile at `noise[0]`."""

    def abduct(self, y: Array, fresh: Array, eta: Array, spread: Array) -> Array:
        """Turn fresh noise into noise that produces `y`, drawn from its posterior."""
        low, high = self.below(y, eta, spread), self.cdf(y, eta, spread)
        return np.asarray(np.clip(low + (high - low) * fresh[0], EDGE, 1 - EDGE))[None]


def beyond(noise: Array) -> tuple[Array, Array]:
    """The uniform, and how far the noise runs on past it."""
    inside = np.clip(noise[0], EDGE, 1 - EDGE)
    return inside, noise[0] - inside


def number(name: str, value: Value) -> float:
    try:
        parsed = float(value)
    except (TypeError, ValueError):
        parsed = math.nan
    if not abs(parsed) < 1e100:
        raise InputError(f"The value for {name!r} must be a number, such as 2 or 0.5, got {value!r}.")
    return parsed


def log_odds(hits: float, total: float) -> float:
    return math.log((hits + 0.5) / (total - hits + 0.5))
