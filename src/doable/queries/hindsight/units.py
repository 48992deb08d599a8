"""One unit, as observed: an event from the log, or values given by hand."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from doable.arrays import Array
from doable.errors import InputError
from doable.models.dataset import Dataset, Values
from doable.models.families.base import Value
from doable.models.families.levelled import Levelled, label_of
from doable.queries.population import Population
from doable.queries.statements import Condition, Settings, pairs

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Unit:
    data: Dataset
    groups: dict[str, str] = field(default_factory=dict)
    values: dict[str, float] = field(default_factory=dict)
    censored: frozenset[str] = frozenset()
    """Durations that are only known to be longer than their value."""
    unused: tuple[tuple[str, Value], ...] = ()
    """Observations of nodes that are absent or constant in the data."""
    _existing: frozenset[str] = frozenset()

    @classmethod
    def from_row(cls, data: Dataset, row: "pd.DataFrame", timezone: str) -> Self:
        from doable.models.encoding import recode

        labels, values, censored = recode(data, row, timezone)
        seen = {name: float(cells[0]) for name, cells in values.items() if not np.isnan(cells[0])}
        return cls(
            data,
            {name: cells[0] for name, cells in labels.items()},
            seen,
            frozenset(n for n in censored if censored[n][0]),
        )

    def observing(self, settings: Settings) -> Self:
        unit = replace(self, groups=dict(self.groups), values=dict(self.values))
        for name, value in pairs(settings):
            node = self.data.declared.node(name)
            if node.is_hidden:
                raise InputError(f"{name!r} is hidden, so it cannot be observed. Give measured nodes only.")
            if node.is_group:
                unit.groups[name] = label_of(value)
            elif name in self.data.values:
                unit = unit._with(Condition.parse(self.data.families[name], value))
            else:
                unit = replace(unit, unused=(*unit.unused, (name, value)))
        for name in self.data.modelled:
            if unit.values.get(self.data.graph.nodes[name].when or "") == 0:
                if name in unit._existing:
                    raise InputError(
                        f"{name!r} exists only where {self.data.graph.nodes[name].when!r} is true, and "
                        "here it is false. Drop one of the two."
                    )
                unit.values[name] = 0.0
        return unit

    def _with(self, stated: Condition) -> Self:
        name, nodes = stated.family.name, self.data.graph.nodes
        if stated.sign != "=" and (nodes[name].type != "duration" or "<" in stated.sign):
            raise InputError(
                f"An observation is one value, got {stated}. "
                "Only a running duration may be written as NAME>VALUE."
            )
        values, existing = self.values | {name: stated.value}, set(self._existing)
        inner = name if stated.value or not stated.family.amount else None
        while inner and (gate := nodes[inner].when):  # a value shows that its `when` nodes were true
            values.setdefault(gate, 1.0)
            existing, inner = existing | {inner}, gate
        censored = self.censored - {name} if stated.sign == "=" else self.censored | {name}
        return replace(self, values=values, censored=censored, _existing=frozenset(existing))

    @property
    def population(self) -> Population:
        """The rows that can stand in for the roots that were not observed."""
        roots = [
            (name, self.data.families[name].show(v))
            for name, v in self.values.items()
            if not self.data.inputs(name)
        ]
        return Population.of(self.data, [*self.groups.items(), *roots, *self.unused])

    def show(self, name: str) -> Value | None:
        if name in self.groups or name not in self.values:
            return self.groups.get(name)
        family = self.data.families[name]
        if self.values.get(self.data.graph.nodes[name].when or "") == 0 and not family.amount:
            return None if isinstance(family, Levelled) else "never"
        return f">{self.values[name]:g}" if name in self.censored else family.show(self.values[name])

    def arrays(self) -> tuple[Values, dict[str, Array]]:
        return {name: np.array([value]) for name, value in self.values.items()}, {
            name: np.ones(1) for name in self.censored
        }
