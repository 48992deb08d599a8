from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from doable.arrays import Array, Tensor, sigmoid
from doable.data.spelling import MISSING, truth
from doable.errors import InputError
from doable.graph.schema import Node
from doable.models.families.base import Value, log_odds
from doable.models.families.levelled import Levelled, plain

FALSE_TRUE = ("false", "true")


@dataclass(frozen=True)
class Binary(Levelled):
    """Bernoulli on the logit scale. The second level is the event."""

    typical: float = 0.0

    type = "binary"
    sample_cells = FALSE_TRUE
    amount = True

    @classmethod
    def learn(cls, name: str, node: Node, seen: Array) -> Self:
        family = cls(name, node.levels or _levels(name, Counter(seen)))
        if len(family.levels) != 2:
            raise InputError(
                f"{name!r} is binary, so `levels` must be [no event, event], got {list(family.levels)}."
            )
        if sorted(map(str, map(truth, family.levels))) == ["False", "True"]:
            family = cls(name, tuple(sorted(family.levels, key=lambda level: bool(truth(level)))))
        codes = family.encode(seen)
        return replace(family, typical=log_odds(np.nansum(codes), len(codes)))

    @classmethod
    def example(cls, name: str, node: Node) -> Self:
        return cls.learn(name, node, np.array(node.levels or cls.sample_cells, dtype=object))

    @property
    def yes_no(self) -> bool:
        return [truth(level) for level in self.levels] == [False, True]

    def find(self, label: str) -> int | None:
        if self.yes_no and (meant := truth(label)) is not None:
            return int(meant)
        return super().find(label)

    def show(self, value: float) -> Value:
        return bool(value) if self.levels == FALSE_TRUE else super().show(value)

    @property
    def intercepts(self) -> dict[str, float]:
        return {"log_odds": self.typical}

    def distribution(self, pm: Any, eta: Tensor, spread: Tensor) -> Tensor:
        return pm.Bernoulli.dist(logit_p=eta[0])

    def mean(self, eta: Array, spread: Array) -> Array:
        return sigmoid(eta[0])

    def is_determined(self, y: Array, eta: Array, spread: Array) -> bool:
        odds = np.broadcast_to(eta[0].mean(axis=0), y.shape)
        return bool(odds[y == 0].max(initial=-np.inf) < odds[y == 1].min(initial=np.inf))

    def probabilities(self, eta: Array, spread: Array) -> Array:
        event = sigmoid(eta[0])
        return np.stack([1 - event, event])


def _levels(name: str, counts: Counter[str]) -> tuple[str, ...]:
    """Between two names that are not yes and no, the rarer is the event: a renaming does not change that."""
    labels = [label for label in counts if label.casefold() not in MISSING]
    if all(truth(label) is not None for label in labels):
        return FALSE_TRUE
    spellings = {plain(label): label for label in sorted(labels)}
    if len(spellings) > 2:
        odd = min((label for label in labels if truth(label) is None), key=lambda label: counts[label])
        raise InputError(
            f"{name!r} is binary, but holds {len(spellings)} different values, among them {odd!r}. "
            "Correct the data, or give the node another type."
        )
    if len(spellings) == 1:
        return (*spellings.values(), f"not {labels[0]}")
    return tuple(sorted(spellings.values(), key=lambda label: (-counts[label], label)))
