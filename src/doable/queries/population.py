"""Whom a question is about: the rows that `given` selects or reweights."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from doable.arrays import Array
from doable.data.config import bare_name
from doable.errors import InputError
from doable.models.dataset import Dataset, Values
from doable.models.families.base import Value
from doable.models.families.levelled import Levelled, label_of, position
from doable.queries.statements import Condition
from doable.results import shown

ENOUGH_MATCHES = 10
"""With fewer rows that hold a given value, the model supplies the value and the rows are reweighted."""


@dataclass
class Population:
    data: Dataset
    stated: list[tuple[str, Value]]
    given: dict[str, Value] = field(default_factory=dict)
    known: dict[str, int] = field(default_factory=dict)
    new: list[str] = field(default_factory=list)
    """The groups whose given label the data does not hold."""
    action: str | None = None
    lent: dict[str, float] = field(default_factory=dict)
    """A known group's label and traits, put into other groups' rows because it has none of this action."""
    selecting: list[Condition] = field(default_factory=list)
    evidence: dict[str, float] = field(default_factory=dict)
    """Given values that too few rows hold, or that follow such a value."""
    limits: list[Condition] = field(default_factory=list)
    """Given ranges that follow such a value, so that the rows' own values no longer count."""
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, data: Dataset, given: Iterable[tuple[str, Value]] = (), action: str | None = None) -> Self:
        stated = list(given)
        population = cls(data, stated)
        for name, value in stated:
            if data.declared.node(name).is_hidden:
                raise InputError(f"{name!r} is hidden, so it cannot be given. Choose a measured node.")
            population.given[name] = (
                f"{population.given[name]} and {value}" if name in population.given else value
            )
        stated.sort(key=lambda pair: data.declared.order.index(pair[0]))
        for name, value in stated:
            if data.declared.nodes[name].is_group:
                population._add_group(name, label_of(value))
        if action and data.actions:
            population._add_action(action)
        values = population.table()
        for name, value in stated:
            if not data.declared.nodes[name].is_group:
                population._add_value(name, value, values)
        if not population.rows(values).any():
            raise InputError(f"No row of the data has {shown(population.given)}. Loosen or drop a --given.")
        return population

    def narrowed(self, more: Iterable[tuple[str, Value]]) -> Self:
        return self.of(self.data, [*self.stated, *more], self.action)

    def table(self, imputation: int = 0) -> Values:
        lent = {name: np.full(self.data.length, value) for name, value in self.lent.items()}
        return self.data.completed(imputation) | lent

    def _add_action(self, action: str) -> None:
        data, values = self.data, self.table()
        own_row = self.rows(values).argmax()
        self.action = next(
            (logged for logged in data.actions if bare_name(logged) == bare_name(action)), None
        )
        if self.action is None:
            self.notes.append(f"The log has no {action}, so its other actions stand in as context.")
        elif not self.rows(values).any():
            groups = self.known.keys() & values.keys()
            self.lent = {n: values[n][own_row] for n in values if any(data.is_trait(n, of) for of in groups)}
            self.notes.append(
                f"There is no earlier {action} for {self}, so those of others give the context."
            )

    def _add_group(self, name: str, label: str) -> None:
        labels, outers = self.data.groups.get(name, ()), self.data.declared.nodes[name].parents
        code = position(label, labels)
        for outer in outers:
            if code is None and outer in self.known:
                code = position(f"{self.data.groups[outer][self.known[outer]]}/{label}", labels)
        namesakes = [own for own in labels if outers and own.endswith(f"/{label}")]
        if code is None and namesakes and not self.given.keys() & outers:
            raise InputError(
                f"Several groups may hold a {name} named {label!r}. Write it in full, as in {namesakes[0]!r}."
            )
        if name in self.known:
            raise InputError(f"{name!r} is given twice. Keep one value.")
        if code is not None:
            self.known[name] = code
            return
        inner = [
            n for n in self.data.declared.descendants([name]) if n in self.data.groups and n not in self.given
        ]
        self.new += [name, *sorted(inner)]
        self.notes.append(
            f"{name} {label!r} is new: the data does not hold it, so it is drawn from the population."
        )

    def _add_value(self, name: str, value: Value, values: Values) -> None:
        data = self.data
        if name not in data.families:
            self.notes.append(f"{name} is not in the data, so its given value has no bearing.")
            return
        condition = Condition.parse(data.families[name], value)
        if name in data.constants:
            if not condition.holds(np.array(data.constants[name])):
                only = shown(condition.family.show(data.constants[name]))
                self.notes.append(f"{name} is {only} in every row, so the answer cannot reflect {condition}.")
            return
        if condition.sign == "=" and name in self.fixed:
            raise InputError(f"{name!r} is given twice. Keep one value.")
        matches = (self.rows(values) & self._meets(condition, values)).sum()
        follows_evidence = self.evidence.keys() & data.graph.ancestors([name])
        if condition.sign != "=":
            (self.limits if follows_evidence else self.selecting).append(condition)
        elif matches >= ENOUGH_MATCHES and not follows_evidence:
            self.selecting.append(condition)
        else:
            self.evidence[name] = condition.value

    @property
    def fixed(self) -> set[str]:
        """The measured nodes that the question holds still."""
        return {*self.evidence, *(condition.family.name for condition in self.selecting)}

    def _meets(self, condition: Condition, values: Values) -> Array:
        name = condition.family.name
        return condition.met(values[name], self.data.exists(name, values))

    def rows(self, values: Values, *, by_group: bool = True) -> Array:
        chosen = np.ones(self.data.length, dtype=bool)
        if self.action:
            chosen = np.bincount(self.data.actions[self.action].astype(int), minlength=self.data.length) > 0
        for name, code in self.known.items():
            if by_group and name in values:
                chosen &= values[name] == code
        for condition in self.selecting:
            chosen &= self._meets(condition, values)
        return chosen

    def weights(self, values: Values, relevant: Collection[str]) -> Array:
        """Each row's weight. A given root has no parents to weigh the rows by, so the other roots stand in:
        rows count by how well a linear regression on those predicts the given value."""
        weights = self.rows(values).astype(float)
        roots = [
            name
            for name in self.data.modelled
            if not self.data.inputs(name) and (name in relevant or name in self.fixed)
        ]
        others = [name for name in roots if name not in self.evidence and not np.isnan(values[name]).any()]
        for name in roots:
            if name in self.evidence and others:
                design = np.column_stack(
                    [np.ones(len(weights)), *(self._columns(other, values[other]) for other in others)]
                )
                wanted = self._columns(name, np.append(values[name], self.evidence[name]))
                target = wanted[:, int(self.evidence[name])] if wanted.shape[1] > 1 else wanted[:, 0]
                seen = ~np.isnan(values[name])
                fitted = design @ np.linalg.lstsq(design[seen], target[:-1][seen])[0]
                misfit = ((target[-1] - fitted) / max((target[:-1] - fitted)[seen].std(), 0.05)) ** 2 / 2
                weights *= np.exp(np.minimum(misfit[weights > 0].min() - misfit, 0))
        return weights

    def _columns(self, name: str, values: Array) -> Array:
        family = self.data.families[name]
        if isinstance(family, Levelled) and not family.ordered:
            return np.asarray(values[:, None] == np.arange(len(family.levels)), dtype=float)
        return np.asarray((values - np.nanmean(values)) / np.nanstd(values))[:, None]

    def __str__(self) -> str:
        return shown(self.given) or "everybody"
