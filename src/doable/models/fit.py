"""A fitted structural model: all that a query needs, and nothing of PyMC."""

from collections.abc import Collection
from dataclasses import dataclass

from doable.graph.schema import Graph
from doable.models.dataset import Dataset
from doable.models.health import Health
from doable.models.mechanism import Draws, Mechanism, regression_key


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

    @property
    def graph(self) -> Graph:
        return self.data.graph

    def regression(self, name: str, inputs: Collection[str]) -> Mechanism | None:
        declared = set(inputs) == set(self.data.inputs(name))
        return self.mechanisms.get(name if declared else regression_key(name, inputs))
