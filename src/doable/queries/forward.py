"""Do-samples: push every posterior draw through the graph, over the population's rows.

Small discrete mediators are summed out exactly. The others are drawn, with the same noise in every arm
and every posterior draw, so that an interval shows the posterior and not the simulation. That shared
noise would leave one common error, which a short run on fresh noise measures and removes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from doable.arrays import Array, distinct_rows, resample
from doable.errors import InputError
from doable.models.dataset import IMPUTATIONS, Values
from doable.models.families.levelled import Levelled
from doable.models.fit import Fit
from doable.models.mechanism import Draws, Window
from doable.queries.newcomers import with_new_groups
from doable.queries.population import Population
from doable.queries.steps import Step
from doable.queries.walk import Leaf, Noise, Walk

BUDGET = 10_000_000
"""Draws times units times steps. Past it a question uses fewer draws, down to `FEWEST_DRAWS`."""
FEWEST_DRAWS = 400
FRESH_DRAWS, TRIAL_DRAWS = 100, 20
FEWEST_ROWS = 2500
STRAY = 0.25
"""How far rows that stand in for all may stray from them, in posterior sds. Their own sd may be off by its
square."""
UNITS = (1024, 20_000)
"""The least and the most units that rows are repeated to make up, where noise is drawn."""
MOST_BRANCHES = 16
CHUNK = 200_000


type Statistic = Callable[[Leaf], Array]
"""Sums over the units, shaped (sum, draw). The last is the total weight that the others are divided by."""


@dataclass(frozen=True)
class Forward:
    fit: Fit
    population: Population
    arms: Sequence[Sequence[Step]]
    seed: int
    draws_outcome: bool = False
    """Whether the statistic draws the outcome itself, and so needs noise even without mediators."""

    def averages(self, statistic: Statistic) -> Array:
        """Shaped (arm, sum, draw)."""
        most, missed = self._enough_rows(statistic)
        shared = self._run(statistic, self._affordable(most, FEWEST_DRAWS, self.fit.count), most) + missed
        if not self._noisy:
            return shared
        fresh = self._run(statistic, self._affordable(None, TRIAL_DRAWS, FRESH_DRAWS), fresh=True)
        return np.asarray(shared + (fresh - shared[..., : fresh.shape[-1]]).mean(axis=-1, keepdims=True))

    def _enough_rows(self, statistic: Statistic) -> tuple[int | None, Array | float]:
        """How many rows can stand in for all, if fewer can, and what their average misses.

        A trial on a few draws decides. From draw to draw, the stand-ins must follow all the rows closely,
        in each arm and in each arm's difference from the last.
        """
        rows, count = len(self._units(0)[1]), min(TRIAL_DRAWS, self.fit.count)
        if rows <= 2 * FEWEST_ROWS or self.draws_outcome:
            return None, 0.0

        def spread(averages: Array) -> Array:
            return np.asarray(np.concatenate([averages, averages - averages[-1]]).std(axis=-1))

        whole, most = self._run(statistic, count), FEWEST_ROWS
        while 2 * most < rows:
            part, sd = self._run(statistic, count, most), spread(whole)
            if (spread(whole - part) <= STRAY * sd).all() and np.allclose(spread(part), sd, STRAY**2, 0):
                return most, (whole - part).mean(axis=-1, keepdims=True)
            most *= 2
        return None, 0.0

    def _affordable(self, most: int | None, fewest: int, wanted: int) -> int:
        """The number of draws that the budget allows."""
        units = most or len(self._simulated(0, None)[1])
        work = units * sum(len(steps) * self._branch_count(steps) for steps in self.arms)
        return min(max(BUDGET // work // IMPUTATIONS * IMPUTATIONS, fewest), wanted, self.fit.count)

    def leaves(self, units: int) -> Iterator[Leaf]:
        """The first arm on a random handful of units for each few draws, with fresh noise."""
        rng = np.random.default_rng(self.seed)
        for start in range(IMPUTATIONS):
            values, weights = self._units(start)
            part, chosen = slice(start, self.fit.count, IMPUTATIONS), resample(weights, units, rng)
            walk = self._walk(
                {name: column[chosen] for name, column in values.items()},
                part,
                self.fit.count,
                start,
                units,
                fresh=True,
            )
            yield from walk.leaves(self.arms[0], self._summed(self.arms[0]), np.ones(units))

    def _run(
        self, statistic: Statistic, count: int, most: int | None = None, *, fresh: bool = False
    ) -> Array:
        tables, results = self._table_count, []
        for table in range(tables):
            values, weights = self._simulated(table, most)
            whole = self._walk(values, slice(table, count, tables), count, table, len(weights), fresh=fresh)
            totals = np.zeros(())
            for start in range(0, len(weights), size := max(CHUNK * tables // count, 16)):
                walk, weight = whole.part(slice(start, start + size)), weights[start : start + size]
                sums = [
                    sum(map(statistic, walk.leaves(steps, self._summed(steps), weight)))
                    for steps in self.arms
                ]
                totals = totals + np.stack(sums)
            if not (totals[:, -1] > 0).all():
                raise InputError(
                    f"By the model, {self.population} cannot happen, or the outcome never "
                    "exists there. Change a --given or a --do."
                )
            results.append(totals[:, :-1] / totals[:, -1:])
        return np.stack(results, axis=-1).reshape(*results[0].shape[:2], count)

    def _walk(self, values: Values, part: slice, count: int, table: int, length: int, *, fresh: bool) -> Walk:
        draws, donors = self._newcomers
        moving = {name for steps in self.arms for step in steps for name in (step.name, *step.changes)}
        noise = Noise((self.seed, table, int(fresh)), length, len(range(count)[part]) if fresh else 1)
        return Walk(
            values | {name: codes[part] for name, codes in donors.items()},
            Window(draws, part),
            moving,
            noise,
            len(range(count)[part]),
        )

    @cached_property
    def _newcomers(self) -> tuple[Draws, Values]:
        return with_new_groups(self.fit, self.population, self.seed)

    @cached_property
    def _columns(self) -> set[str]:
        """What the rows must supply."""
        return {
            name
            for steps in self.arms
            for name in set().union(*(s.reads for s in steps)) - {s.name for s in steps}
        }

    @cached_property
    def _table_count(self) -> int:
        return IMPUTATIONS if (self._columns | self.population.fixed) & self.fit.data.imputed.keys() else 1

    def _simulated(self, table: int, most: int | None) -> tuple[Values, Array]:
        """The units to walk: evenly spaced stand-ins, or all the rows, repeated if few must carry noise."""
        values, weights = self._units(table)
        if most:
            chosen, weights = resample(weights, most, np.random.default_rng(self.seed)), np.ones(most)
        elif self._noisy:
            wanted = np.clip(weights.sum(), UNITS[0] * (8 if self.draws_outcome else 1), UNITS[1])
            repeats = np.ceil(weights / weights.sum() * wanted).astype(int)
            chosen = np.arange(len(weights)).repeat(repeats)
            weights = (weights / repeats)[chosen]
        else:
            return values, weights
        return {name: column[chosen] for name, column in values.items()}, weights

    def _units(self, table: int) -> tuple[Values, Array]:
        return self._tables[table % self._table_count]

    @cached_property
    def _tables(self) -> list[tuple[Values, Array]]:
        return [self._distinct(table) for table in range(self._table_count)]

    def _distinct(self, table: int) -> tuple[Values, Array]:
        """The population's distinct rows, with each group's together, and their weights."""
        data = self.fit.data
        values, names = (
            self.population.table(table),
            sorted(self._columns - set(self.population.new), key=lambda n: (n not in data.groups, n)),
        )
        weights = self.population.weights(values, names)
        rows = np.flatnonzero(weights > 1e-6)
        if not len(rows):
            raise InputError(f"Too few rows have {self.population}. Loosen or drop a --given.")
        first, place = distinct_rows([values[name][rows] for name in names], len(rows))
        return {name: np.nan_to_num(values[name][rows[first]]) for name in names}, np.bincount(
            place, weights[rows]
        )

    @cached_property
    def _noisy(self) -> bool:
        drawn = (
            s
            for steps in self.arms
            for s in steps[:-1]
            if s.evidence is None and s.name not in self._summed(steps)
        )
        return self.draws_outcome or any(drawn)

    @staticmethod
    def _summed(steps: Sequence[Step]) -> dict[str, int]:
        """The mediators to sum out and their numbers of levels: the last ones, whose branches cost the
        least."""
        summed, branches = {}, 1
        for step in reversed(steps[:-1]):
            family = step.mechanism.family
            if (
                isinstance(family, Levelled)
                and step.evidence is None
                and branches * len(family.levels) <= MOST_BRANCHES
            ):
                summed[step.name] = len(family.levels)
                branches *= len(family.levels)
        return summed

    def _branch_count(self, steps: Sequence[Step]) -> int:
        return int(np.prod(list(self._summed(steps).values())))
