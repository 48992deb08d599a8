"""The minimal sets of knob changes that could have prevented a failure.

A cheap pass scores every single change, every pair, and extensions of the best sets. A full pass then
keeps a set only if the posterior is confident that each of its changes adds something.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from doable.arrays import Array
from doable.graph.schema import Graph
from doable.models.families.base import Value
from doable.models.families.levelled import Levelled
from doable.models.fit import Fit
from doable.queries.hindsight.abduction import twins_of
from doable.queries.hindsight.counterfactuals import chance_of, context_of
from doable.queries.hindsight.twins import Twins
from doable.queries.hindsight.units import Unit
from doable.queries.statements import Change, Do, Outcome, describe
from doable.queries.support import gaps
from doable.results import Estimate

USUAL_SIZE = 3
"""Larger sets are tried only while no smaller one helps."""
BEAM, FINALISTS, LISTED = 12, 12, 5
CONFIDENCE = 0.9
IDLE = 0.05
"""A change is idle unless it adds this share to the set's probability."""
ENOUGH = 0.95
"""A number is moved only as far as it takes to get this share of the most that it can give."""


@dataclass(frozen=True)
class Fix:
    do: dict[str, Value]
    probability: Estimate
    bounds: tuple[float, float]
    bounds_interval: tuple[float, float]
    cost: float


def fixes(
    fit: Fit, declared: Graph, unit: Unit, want: Outcome, knobs: Sequence[str], *, level: float, seed: int
) -> list[Fix]:
    """Best first: by probability, less cost. `declared` holds the costs and ranges."""
    rough = twins_of(fit, unit, want, knobs, seed, draws=16, particles=24)
    rough = (
        rough
        if rough.particles > 1
        else twins_of(fit, unit, want, knobs, seed, draws=64, particles=1, exact=False)
    )
    search = _Search(
        rough,
        declared,
        unit,
        [change for knob in knobs for change in _alternatives(fit, declared, unit, knob)],
    )
    full = twins_of(fit, unit, want, knobs, seed, draws=400, particles=96)
    found: list[Do] = []
    for size, finalists in enumerate(search.by_size(), start=1):
        found += [do for do in finalists if _none_idle(full, do)][: len(knobs) if size == 1 else LISTED]
        if found and size >= USUAL_SIZE:
            break
    listed = [Fix(describe(do), **vars(chance_of(full, do, level)), cost=search.cost(do)) for do in found]
    return sorted(listed, key=lambda fix: (-round(fix.probability.mean - fix.cost, 9), len(fix.do)))


def _alternatives(fit: Fit, declared: Graph, unit: Unit, knob: str) -> Iterator[Change]:
    """The knob's other values that its range allows and the data supports."""
    family, limits = fit.data.families[knob], declared.nodes[knob].range
    seen = fit.data.values[knob][fit.data.observed(knob)]
    if isinstance(family, Levelled):
        values = (
            np.flatnonzero((family.scores >= limits[0]) & (family.scores <= limits[1]))
            if limits
            else np.unique(seen)
        )
    else:
        values = np.quantile(seen, [0.02, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.98], method="nearest")
        values = np.array(
            [float(f"{value:.3g}") if abs(value) < 100 * seen.std() else value for value in values]
        )
        if limits:
            low, high = (np.ceil(limits[0]), np.floor(limits[1])) if family.discrete else limits
            values = np.clip([*values, low, high], low, high)
    for value in np.unique(values):
        change = Change(family, float(value))
        if value != unit.values.get(knob) and not any(
            gaps(fit, context_of(unit, {knob: change}), {knob: change})
        ):
            yield change


def _none_idle(twins: Twins, do: Do) -> bool:
    whole, *parts = twins.expected(
        [do, *({name: do[name] for name in do if name != left_out} for left_out in do)]
    )
    for part in parts:
        better, worse = (whole > part + 1e-12).mean(), (whole < part - 1e-12).mean()
        # Where a set fails with or without the change the draw is a tie, and says nothing against it.
        sure = better >= CONFIDENCE * (1 if twins.outcome.family.discrete else better + worse)
        if not sure or (whole - part).mean() <= IDLE * whole.mean():
            return False
    return True


@dataclass(frozen=True)
class _Search:
    twins: Twins
    declared: Graph
    unit: Unit
    changes: Sequence[Change]

    def by_size(self) -> Iterator[list[Do]]:
        """For each size of set, the most promising: one choice of values for each choice of knobs."""
        singles = [{change.family.name: change} for change in self.changes]
        options, chances = singles, {frozenset[Change](): 0.0}
        while options:
            scores = self.twins.expected(options).mean(axis=1)
            chances |= {
                frozenset(do.values()): float(score) for do, score in zip(options, scores, strict=True)
            }
            useful = [do for do in options if self._each_adds(do, chances)]
            yield self._best_values(useful, chances)[: None if options is singles else FINALISTS]
            order = np.lexsort((-self._lean(options), -scores))
            seeds = (
                singles if options is singles and len(singles) <= 150 else [options[i] for i in order[:BEAM]]
            )
            grown = {
                frozenset([*do.values(), c]): do | {c.family.name: c}
                for do in seeds
                for c in self.changes
                if c.family.name not in do
            }
            options = list(grown.values())

    def _lean(self, options: Sequence[Do]) -> Array:
        """How far each option pushes a number the wanted way. It guides the search while none gets there."""
        want = self.twins.outcome
        if want.family.discrete or want.condition is None or want.condition.sign == "=":
            return np.zeros(len(options))
        means = self.twins.expected(options, replace(want, condition=None)).mean(axis=1)
        return np.asarray(np.nan_to_num(means if ">" in want.condition.sign else -means, nan=-np.inf))

    @staticmethod
    def _each_adds(do: Do, chances: dict[frozenset[Change], float]) -> bool:
        whole = chances[frozenset(do.values())]
        return all(
            chances.get(frozenset(part), 0) < whole * (1 - IDLE)
            for part in combinations(do.values(), len(do) - 1)
        )

    def _best_values(self, options: Sequence[Do], chances: dict[frozenset[Change], float]) -> list[Do]:
        def worth(do: Do) -> float:
            return chances[frozenset(do.values())] - self.cost(do)

        by_knobs: dict[frozenset[str], list[Do]] = {}
        for do in sorted(options, key=worth, reverse=True):
            by_knobs.setdefault(frozenset(do), []).append(do)
        slack = {
            knobs: (1 - ENOUGH) * chances[frozenset(rivals[0].values())] for knobs, rivals in by_knobs.items()
        }
        return [
            min((do for do in rivals if worth(do) >= worth(rivals[0]) - slack[knobs]), key=self._distance)
            for knobs, rivals in by_knobs.items()
        ]

    def _distance(self, do: Do) -> float:
        numbers = [
            name for name in do if not isinstance(do[name].family, Levelled) and name in self.unit.values
        ]
        return float(
            sum(
                abs(do[name].plus - self.unit.values[name]) / np.nanstd(self.unit.data.values[name])
                for name in numbers
            )
        )

    def cost(self, do: Do) -> float:
        """A price for each unit is paid on the distance moved."""
        total = 0.0
        for name, change in do.items():
            node = self.declared.nodes[name]
            if not isinstance(node.cost, dict) and change.family.amount:
                change = replace(change, plus=change.plus - self.unit.values.get(name, 0.0))
            total += change.cost(node, np.zeros(1))
        return total
