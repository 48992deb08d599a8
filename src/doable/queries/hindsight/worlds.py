"""Units with their noise abducted, so that they can be replayed under other circumstances."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from doable.arrays import Array
from doable.graph.identify import Plan
from doable.models.dataset import Values
from doable.models.families.base import TINY
from doable.models.families.numerics import scipy
from doable.models.fit import Fit
from doable.models.mechanism import Draws, Mechanism
from doable.queries.steps import step_for


@dataclass(frozen=True)
class Equations:
    """The mechanisms that a plan calls for, under some posterior draws. Roots and groups have none."""

    fit: Fit
    plan: Plan
    mechanisms: dict[str, Mechanism]
    draws: Draws
    count: int

    @classmethod
    def of(
        cls, fit: Fit, plan: Plan, outcome: str, changed: Collection[str], draws: Draws, count: int
    ) -> Self:
        """A node that no change reaches is never replayed, so its declared mechanism will do at a pinch."""
        reached = {outcome, *fit.graph.descendants(changed)}
        mechanisms = {
            name: step_for(fit, plan, name, {}).mechanism
            if name in reached
            else fit.regression(name, plan.inputs[name]) or fit.mechanisms[name]
            for name in plan.inputs
            if name == outcome or (name in fit.data.families and fit.data.inputs(name))
        }
        return cls(fit, plan, mechanisms, draws, count)

    @property
    def sources(self) -> list[str]:
        return [name for name in self.plan.inputs if name not in self.mechanisms]

    def law(self, name: str, values: Values) -> tuple[Array, Array, Array]:
        """`eta`, `spread`, and where the node exists."""
        gate = self.fit.graph.nodes[name].when
        return *self.mechanisms[name].predict(values, self.draws), values[gate] != 0 if gate else np.ones(
            1, dtype=bool
        )

    def fresh_noise(self, units: int, rng: np.random.Generator) -> Values:
        """Stratified across the units, within each draw."""
        noise = {}
        for name, mechanism in self.mechanisms.items():
            shape = (mechanism.family.noise_size, self.count, units)
            strata = rng.permuted(np.broadcast_to(np.arange(units), shape), axis=-1)
            noise[name] = np.clip((strata + rng.random(shape)) / units, TINY, 1 - TINY)
        return noise


@dataclass(frozen=True)
class World:
    values: Values
    noise: Values
    log_chances: Values
    """Of each observed node, given its parents: a probability or a density. 0 where it was not observed."""


def abduct(
    equations: Equations,
    observed: Values,
    censored: Mapping[str, Array],
    units: int,
    rng: np.random.Generator,
    aims: Mapping[str, tuple[float, float]] | None = None,
) -> World:
    """`observed` holds every source. Elsewhere a NaN or a missing node is drawn from its mechanism.

    `aims` draws some of those from another mean and sd of their normal scores, and weights for that.
    """
    values = {name: observed[name] for name in equations.sources}
    noise, log_chances = equations.fresh_noise(units, rng), {}
    for name, mechanism in equations.mechanisms.items():
        family, (eta, spread, exists) = mechanism.family, equations.law(name, values)
        value = observed.get(name, np.full(1, np.nan))
        seen, y, open_ended = ~np.isnan(value), np.nan_to_num(value), censored.get(name, np.zeros(1)) > 0
        if aims and name in aims:
            plain = scipy.special.ndtri(noise[name])
            score = np.clip(aims[name][0] + aims[name][1] * plain, -6, 6)
            noise[name], log_chances[name] = (
                scipy.special.ndtr(score),
                (plain**2 - score**2)[0] / 2 + np.log(aims[name][1]),
            )
        if seen.any():
            chance, inferred = family.log_density(y, eta, spread), family.abduct(y, noise[name], eta, spread)
            if open_ended.any():
                reached = np.minimum(family.cdf(y, eta, spread), 1 - 2 * TINY)
                chance = np.where(open_ended, np.log1p(-reached), chance)
                inferred = np.where(
                    open_ended, np.minimum(reached + (1 - reached) * noise[name], 1 - TINY), inferred
                )
            log_chances[name] = np.where(seen, np.where(exists, chance, np.where(y == 0, 0, -np.inf)), 0)
            noise[name] = np.where(seen & exists, inferred, noise[name])
        known = seen & ~open_ended
        values[name] = (
            y if known.all() else np.where(known, y, family.draw(noise[name], eta, spread) * exists)
        )
    return World(values, noise, log_chances)
