"""What a node's terms are built from: its declaration, and its parents in the rows that it is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from doable.arrays import Array
from doable.errors import InputError, did_you_mean
from doable.graph.schema import Node, Prior
from doable.models.dataset import Dataset
from doable.models.families.base import Family
from doable.models.families.levelled import Levelled
from doable.models.terms.base import Basis, Term

COEFFICIENT_SD = 1.5
"""In the family's unit, per standard deviation of a number or per level of a category."""
HEADROOM = 0.25
"""Under a log link a line runs on this share of the seen range, then levels off, lest means explode."""


@dataclass(frozen=True)
class Setting:
    name: str
    node: Node
    data: Dataset
    rows: Array

    @property
    def family(self) -> Family:
        return self.data.families[self.name]

    def values(self, name: str) -> Array:
        return np.asarray(self.data.values[name][self.rows])

    def seen(self, name: str) -> Array:
        values = self.values(name)
        return np.asarray(values[~np.isnan(values)])

    @cached_property
    def parents(self) -> tuple[str, ...]:
        """The measured parents that vary in these rows."""
        measured = [parent for parent in self.node.parents if parent in self.data.families]
        return tuple(p for p in measured if p != self.node.when and len(np.unique(self.seen(p))) > 1)

    @property
    def groups(self) -> tuple[str, ...]:
        return tuple(parent for parent in self.node.parents if parent in self.data.groups)

    def is_category(self, parent: str) -> bool:
        family = self.data.families[parent]
        return isinstance(family, Levelled) and len(family.levels) > 2 and parent not in self.node.shapes

    def plain(self, parent: str) -> Basis:
        """A centred column for each level of a category, or one for a number or a two-level node."""
        family, seen = self.data.families[parent], self.seen(parent)
        if isinstance(family, Levelled):
            count = len(family.levels)
            if self.is_category(parent):
                return Basis(
                    parent,
                    family.levels,
                    np.eye(count) - np.bincount(seen.astype(int), minlength=count) / len(seen),
                )
            scores = family.scores[:, None]
            return Basis(
                parent,
                (family.levels[1] if count == 2 else parent,),
                scores - scores[seen.astype(int)].mean(),
            )
        knots = np.array([seen.min(), seen.max()]) + HEADROOM * np.ptp(seen) * np.array([-1, 1])
        return Basis(parent, (parent,), knots[:, None] - seen.mean(), knots, bounded=self.family.log_link)

    def span(self, parent: str) -> float:
        """The change in a parent's plain column that priors treat as one step."""
        family = self.data.families[parent]
        if self.is_category(parent) or (isinstance(family, Levelled) and len(family.levels) == 2):
            return 1.0 if self.is_category(parent) else 0.5 * float(np.ptp(self.plain(parent).table))
        return float(self.plain(parent).columns(self.seen(parent)).std())

    def prior(self, key: str) -> Prior:
        return self.node.priors.get(key, Prior())

    def fixed(self, name: str, parents: Sequence[str], sd: float = COEFFICIENT_SD) -> Term:
        """A term on the product of plain bases, with the node's override of its prior, if it has one."""
        bases = tuple(self.plain(parent) for parent in parents)
        labels, prior = Term(name, bases, np.ones(0)).labels, self.prior(name)
        sds = np.full(
            len(labels), prior.sd or sd * self.family.unit / np.prod([self.span(p) for p in parents])
        )
        if prior.mean is None:
            return Term(name, bases, sds)
        if len(labels) > 1 and not isinstance(prior.mean, dict):
            raise InputError(
                f"Node {self.name!r}: {name!r} has levels, so give its prior as `mean: "
                f"{{{labels[0]}: {prior.mean}}}`."
            )
        return Term(name, bases, sds, self.means(prior.mean, labels))

    def means(self, given: float | dict[str, float], labels: Sequence[str]) -> Array:
        if not self.family.ordered:
            raise InputError(
                f"Node {self.name!r} is unordered, so a prior mean has no direction. Give only `sd`."
            )
        by_label = given if isinstance(given, dict) else dict.fromkeys(labels, given)
        means = np.zeros((len(labels), len(self.family.intercepts)))
        for label, mean in by_label.items():
            if label not in labels:
                raise InputError(
                    f"Node {self.name!r} has a prior for the unknown {label!r}. {did_you_mean(label, labels)}"
                )
            means[labels.index(label), 0] = mean
        return means
