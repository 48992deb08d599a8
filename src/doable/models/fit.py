"""A fitted structural model: all that a query needs, and nothing of PyMC."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from doable.arrays import Array
from doable.graph.schema import Graph
from doable.models.dataset import Dataset
from doable.models.health import Health
from doable.models.mechanism import Draws, Mechanism, regression_key


@dataclass(frozen=True)
class Lineage:
    """What a node's draws were sampled on, as a difference from the rows of the fit that holds them."""

    spec: str
    """A hash of all that defines the node but its rows."""
    unseen: Array = field(default_factory=lambda: np.empty(0))
    """The distinct rows that have come or gone since."""
    counts: Array = field(default_factory=lambda: np.empty(0))
    """How many of each. Those that went count as negative."""
    waits: int = 0
    """How many refits have kept the node although it had such rows."""

    @property
    def changed(self) -> int:
        return int(abs(self.counts).sum())


@dataclass(frozen=True)
class Fit:
    data: Dataset
    mechanisms: dict[str, Mechanism]
    """One for each node, by its name, and the extra regressions that hidden nodes call for."""
    health: dict[str, Health]
    draws: Draws
    count: int
    warnings: tuple[str, ...] = ()
    """What every answer from this fit must say."""
    seed: int = 0
    digest: str = ""
    """A hash of the graph and the encoded rows that were given to be fitted."""
    table: str | None = None
    """The file that the rows came from, if they did."""
    lineage: dict[str, Lineage] = field(default_factory=dict)
    sampled: dict[str, str] = field(default_factory=dict)
    """Why each node was sampled. The others are kept from the fit before."""

    @property
    def graph(self) -> Graph:
        return self.data.graph

    def regression(self, name: str, inputs: Collection[str]) -> Mechanism | None:
        declared = set(inputs) == set(self.data.inputs(name))
        return self.mechanisms.get(name if declared else regression_key(name, inputs))
