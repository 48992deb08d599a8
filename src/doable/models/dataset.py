"""A table as the model sees it: one array of floats for each node."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from doable.arrays import Array
from doable.graph.schema import Graph
from doable.models.families.base import Family

IMPUTATIONS = 10
"""Posterior draw `d` belongs to imputation `d % IMPUTATIONS`, in every node."""
UNLABELLED = "(none)"
"""The one group of all rows that have no label."""

type Values = dict[str, Array]


@dataclass(frozen=True)
class Dataset:
    declared: Graph
    graph: Graph
    """The declared graph without the nodes that are absent or constant in this table."""
    families: dict[str, Family]
    groups: dict[str, tuple[str, ...]]
    constants: dict[str, float]
    length: int
    values: Values
    """NaN is missing. A `when` node is 0 where it does not exist."""
    censored: Values = field(default_factory=dict)
    actions: Values = field(default_factory=dict)
    """The rows of each action, if the table is an action log."""
    imputed: Values = field(default_factory=dict)
    """A node's `unknown` cells, once for each imputation."""
    notes: tuple[str, ...] = ()
    marks: dict[str, str] = field(default_factory=dict)
    """What each answer that rests on a node must say of it."""

    @cached_property
    def modelled(self) -> tuple[str, ...]:
        return tuple(name for name in self.graph.order if name in self.families)

    def inputs(self, name: str) -> tuple[str, ...]:
        """The node's causes that the table holds."""
        return tuple(cause for cause in self.graph.nodes[name].causes if cause in self.values)

    def is_censored(self, name: str) -> Array:
        return self.censored[name] > 0 if name in self.censored else np.zeros(self.length, dtype=bool)

    def unknown(self, name: str) -> Array:
        return np.asarray(np.isnan(self.values[name]) | self.is_censored(name))

    def exists(self, name: str, values: Values) -> Array:
        """Where the node exists, or may: its `when` node is not known to be false."""
        gate = self.graph.nodes[name].when
        return np.ones(self.length, dtype=bool) if gate is None else np.asarray(values[gate] != 0)

    def observed(self, name: str) -> Array:
        return np.asarray(~np.isnan(self.values[name]) & self.exists(name, self.values))

    @cached_property
    def informative(self) -> Values:
        """For each node, the rows that say something about it: it is seen there, or a descendant is."""
        rows: Values = {}
        for name in reversed(self.modelled):
            below = [rows[child] for child in self.graph.children(name) if child in rows]
            rows[name] = np.any([self.observed(name), *below], axis=0) & self.exists(name, self.values)
        return rows

    def is_trait(self, name: str, group: str) -> bool:
        """Whether the node is a root, or a group, that never varies within a member of this group."""
        return (name in self.groups or not self.inputs(name)) and not self.varies_within(name, group)

    def varies_within(self, name: str, group: str) -> bool:
        seen = self.observed(name)
        codes, values = self.values[group][seen].astype(int), self.values[name][seen]
        one_of_each = np.zeros(len(self.groups[group]))
        one_of_each[codes] = values
        return bool((one_of_each[codes] != values).any())

    def lacking(self, name: str, inputs: Iterable[str], among: Collection[str]) -> Array:
        """The rows that inform a node although it or an input is unknown there, counting the nodes
        `among` these."""
        rows = np.zeros(self.length, dtype=bool)
        for other in {name, *inputs} & set(among):
            rows |= self.unknown(other)
        return np.asarray(rows & self.informative[name])

    def completed(self, imputation: int) -> Values:
        values = dict(self.values)
        for name, cells in self.imputed.items():
            values[name] = np.array(values[name])
            values[name][self.unknown(name)] = cells[imputation]
        return values
