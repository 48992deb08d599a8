"""One outcome in one population, under any interventions. Each is identified before it is answered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from doable.arrays import Array, resample
from doable.errors import InputError
from doable.graph.identify import Plan, identify
from doable.models.families.levelled import Levelled
from doable.models.fit import Fit
from doable.queries.forward import Forward
from doable.queries.identification import Identification
from doable.queries.population import Population
from doable.queries.statements import Do, Outcome
from doable.queries.steps import steps_to
from doable.queries.walk import Leaf

PREDICTIVE_UNITS = 40
QUANTILE_GRID = 400


@dataclass(frozen=True)
class Arm:
    do: Do
    instead: Mapping[str, Do] = field(default_factory=dict)
    """Nodes that see other changes than the rest do, which splits an effect by path."""


@dataclass(frozen=True)
class Answer:
    samples: Array
    """Shaped (arm, draw)."""
    identification: Identification


@dataclass(frozen=True)
class Question:
    fit: Fit
    outcome: Outcome
    population: Population
    seed: int

    def means(self, arms: Sequence[Arm]) -> Answer:
        plans = [self.plan(arm.do) for arm in arms]
        return Answer(
            self.means_by(arms, plans),
            Identification.by_plan(self.fit, plans[0], arms[0].do, self.outcome.name),
        )

    def quantiles(self, arms: Sequence[Arm], share: float) -> Answer:
        """The value that this share of the population's outcomes stays at or under."""
        family = self.outcome.family
        if not 0 < share < 1:
            raise InputError(f"A quantile must lie between 0 and 1, such as 0.9, got {share}.")
        if self.outcome.condition or isinstance(family, Levelled):
            raise InputError(f"Quantiles are for numbers, and {self.outcome} is not one. Drop --quantile.")
        outcomes = np.concatenate([self.outcomes(arm) for arm in arms])
        grid = np.unique(np.quantile(outcomes, np.linspace(0, 1, QUANTILE_GRID), method="inverted_cdf"))

        def tally(leaf: Leaf) -> Array:
            values = family.draw(leaf.noise(), leaf.eta, leaf.spread)
            values = (
                values
                if leaf.exists is None
                else np.where(leaf.exists, values, 0 if family.amount else np.inf)
            )
            cells = np.searchsorted(grid, values) * len(leaf.weight) + np.arange(len(leaf.weight))[:, None]
            cells = np.broadcast_to(cells, leaf.weight.shape)
            return (
                np.bincount(cells.ravel(), leaf.weight.ravel(), (len(grid) + 1) * len(cells))
                .reshape(len(grid) + 1, -1)
                .cumsum(axis=0)
            )

        plans = [self.plan(arm.do) for arm in arms]
        cdfs = np.maximum.accumulate(
            replace(self._forward(arms, plans), draws_outcome=True).averages(tally), axis=1
        )
        if (cdfs[:, -1] < share).mean() > 0.01:
            raise InputError(
                f"{family.name} has no {share:g} quantile to be had here: it is reached "
                f"in only {cdfs[:, -1].mean():.0%} "
                "of cases. Ask for a lower one, or for a chance such as "
                f"'{family.name}<={grid[len(grid) // 2]:.3g}'."
            )
        if family.discrete:
            samples = grid[np.minimum((cdfs < share).sum(axis=1), len(grid) - 1)]
        else:
            samples = np.apply_along_axis(lambda cdf: np.interp(share, cdf, grid), 1, cdfs)
        return Answer(samples, Identification.by_plan(self.fit, plans[0], arms[0].do, self.outcome.name))

    def outcomes(self, arm: Arm) -> Array:
        """Single outcomes, each with noise of its own: the posterior predictive distribution."""
        values, weights = [], []
        for leaf in self._forward([arm], [self.plan(arm.do)]).leaves(PREDICTIVE_UNITS):
            drawn = self.outcome.family.draw(leaf.noise(), leaf.eta, leaf.spread)
            measured = self.outcome.measure(drawn, np.ones(1) if leaf.exists is None else leaf.exists)
            values.append(np.broadcast_to(measured, leaf.weight.shape).ravel())
            weights.append(leaf.weight.ravel() * ~np.isnan(values[-1]))
        count, rng = PREDICTIVE_UNITS * self.fit.count, np.random.default_rng(self.seed)
        return np.asarray(np.concatenate(values)[resample(np.concatenate(weights), count, rng)])

    def plan(self, do: Do) -> Plan:
        graph, outcome = self.fit.graph, self.outcome.name
        if outcome in do or outcome in self.population.given:
            raise InputError(
                f"{outcome!r} is the outcome, so it cannot also be set or given. Choose another node."
            )
        for name in self.population.given:
            if name in do:
                raise InputError(
                    f"{name!r} is both set and given. Keep one: --do sets it, --given selects by it."
                )
            for cause in (*do, outcome):
                if name in graph.descendants([cause]):
                    role = "outcome" if cause == outcome else "treatment"
                    raise InputError(
                        f"{name!r} follows the {role} {cause!r}, so selecting on it "
                        "would distort the answer. "
                        f"Drop it from --given, or ask `counterfactual` about a unit where it was observed."
                    )
        return identify(graph, do, outcome, self.selected)

    @property
    def selected(self) -> list[str]:
        return [
            name
            for name in self.population.given
            if name in self.fit.graph.nodes and name in self.fit.data.values
        ]

    def _forward(self, arms: Sequence[Arm], plans: Sequence[Plan]) -> Forward:
        steps = [
            steps_to(self.fit, plan, self.outcome.name, arm.do, self.population, arm.instead)
            for arm, plan in zip(arms, plans, strict=True)
        ]
        return Forward(self.fit, self.population, steps, self.seed)

    def means_by(self, arms: Sequence[Arm], plans: Sequence[Plan]) -> Array:
        def sums(leaf: Leaf) -> Array:
            weight = (
                leaf.weight * leaf.exists
                if leaf.exists is not None and self.outcome.only_where_it_exists
                else leaf.weight
            )
            value = np.broadcast_to(self.outcome.expected(leaf.eta, leaf.spread, leaf.exists), weight.shape)
            return np.stack([np.einsum("du,du->d", value, weight), weight.sum(axis=1)])

        return np.asarray(np.clip(self._forward(arms, plans).averages(sums)[:, 0], *self.outcome.bounds))
