"""One unit and its counterfactual twins: the same noise and the same group effects, under other settings."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from doable.arrays import Array
from doable.errors import InputError
from doable.models.dataset import Values
from doable.queries.hindsight.units import Unit
from doable.queries.hindsight.worlds import Equations, World
from doable.queries.statements import Do, Outcome

ASSUMPTION = (
    "The unit keeps its own noise: one shared uniform for each ordered node, "
    "so that its rank stays the same, "
    "and Gumbel-max for each unordered one. Data cannot test this; the bounds hold under any such choice."
)
CELLS = 400_000


@dataclass(frozen=True)
class Twins:
    """Arrays are shaped (draw, particle). Particles stand for what the observations leave open."""

    unit: Unit
    outcome: Outcome
    equations: Equations
    world: World
    particles: int
    seed: int
    warnings: tuple[str, ...]

    @cached_property
    def weights(self) -> Array:
        return self._weights(self.world.log_chances)[0]

    @property
    def log_evidence(self) -> Array:
        """How well each draw explains what was observed."""
        return self._weights(self.world.log_chances)[1]

    def weights_given(self, names: Collection[str]) -> Array:
        return self._weights(self.world.log_chances.keys() & names)[0]

    def _weights(self, names: Collection[str]) -> tuple[Array, Array]:
        """Each particle's share of its draw given these observations, and the log of their mean chance."""
        logs = sum(
            (self.world.log_chances[name] for name in names), np.zeros((self.equations.count, self.particles))
        )
        top = logs.max(axis=1, keepdims=True)
        if not np.isfinite(top).all():
            raise InputError("By the model these observations cannot occur together. Check the values.")
        weights = np.exp(logs - top)
        return weights / weights.sum(axis=1, keepdims=True), top[:, 0] + np.log(weights.mean(axis=1))

    def expected(self, options: Sequence[Do], outcome: Outcome | None = None) -> Array:
        """The outcome had each option been taken, shaped (option, draw)."""
        size = max(CELLS // (self.equations.count * self.particles), 1)
        parts = [
            self._replay(options[start : start + size], outcome or self.outcome, self.world.noise)
            for start in range(0, len(options), size)
        ]
        return np.asarray(np.einsum("dop,dp->od", np.concatenate(parts, axis=1), self.weights))

    def bounds(self, do: Do) -> tuple[Array, Array]:
        """Tian and Pearl's bounds. What was seen downstream of the change has some chance, and so has the
        wanted outcome under the change. Only those two are known, not how they go together."""
        graph = self.equations.fit.graph
        do = {
            n: change
            for n, change in do.items()
            if n not in self.unit.values
            or change.apply(np.array([self.unit.values[n]])) != self.unit.values[n]
        }
        downstream = graph.descendants(do) & self.world.log_chances.keys()
        if self.outcome.name not in graph.descendants(do):
            same = self.expected([{}])[0]
            return same, same
        if any(self._is_exact(name) for name in downstream):
            return np.zeros(self.equations.count), np.ones(self.equations.count)
        before, log_before = self._weights(self.world.log_chances.keys() - downstream)
        seen = np.exp(self.log_evidence - log_before)
        fresh = self.equations.fresh_noise(self.particles, np.random.default_rng([self.seed, 2]))
        wanted = (self._replay([do], self.outcome, fresh, anew=graph.descendants(do))[:, 0] * before).sum(
            axis=1
        )
        return np.clip((wanted + seen - 1) / seen, 0, 1), np.clip(wanted / seen, 0, 1)

    def _is_exact(self, name: str) -> bool:
        """Whether the node was seen at a value of probability 0, which pins its noise to one point."""
        family, values = self.equations.fit.data.families[name], self.unit.values
        return (
            name in values
            and not family.discrete
            and name not in self.unit.censored
            and values[name] not in family.bounds
        )

    def _replay(
        self, options: Sequence[Do], outcome: Outcome, noise: Values, anew: Collection[str] = ()
    ) -> Array:
        """Shaped (draw, option, particle). The nodes in `anew` forget what was observed of them."""
        equations, graph = self.equations, self.equations.fit.graph

        def tiled(array: Array) -> Array:
            return array if array.shape[-1] == 1 else np.tile(array, len(options))

        factual = {name: tiled(value) for name, value in self.world.values.items()}
        natural, final = dict(factual), dict(factual)
        moved = graph.descendants({name for do in options for name in do})
        for name in equations.plan.inputs:
            inputs = final | {
                other: natural[other] for other in equations.plan.natural[name] & natural.keys()
            }
            if name in equations.mechanisms and (name in moved or name == outcome.name):
                mechanism, gate = equations.mechanisms[name], graph.nodes[name].when
                eta, spread, exists = equations.law(name, inputs)
                stirred = sum(
                    (inputs[n] != factual[n] for n in (*mechanism.inputs, *([gate] if gate else []))),
                    np.array(name in anew),
                )
                if (
                    name == outcome.name
                    and outcome.condition
                    and outcome.family.ordered
                    and not self._is_exact(name)
                ):
                    result = self._chance(outcome, eta, spread, exists, stirred, tiled, anew=name in anew)
                    break
                natural[name] = final[name] = np.where(
                    stirred, mechanism.family.draw(tiled(noise[name]), eta, spread) * exists, factual[name]
                )
                if name == outcome.name:
                    result = outcome.measure(final[name], exists)
                    break
            if any(name in do for do in options):
                final[name] = self._set(name, options, natural[name]) * (
                    final[gate] if (gate := graph.nodes[name].when) else 1
                )
        return np.broadcast_to(result, (equations.count, len(options) * self.particles)).reshape(
            -1, len(options), self.particles
        )

    def _set(self, name: str, options: Sequence[Do], natural: Array) -> Array:
        width = self.particles
        blocks = [
            natural if natural.shape[-1] == 1 else natural[..., i * width : (i + 1) * width]
            for i in range(len(options))
        ]
        shape = (*natural.shape[:-1], width)
        return np.concatenate(
            [
                np.broadcast_to(do[name].apply(block) if name in do else block, shape)
                for do, block in zip(options, blocks, strict=True)
            ],
            axis=-1,
        )

    def _chance(
        self,
        outcome: Outcome,
        eta: Array,
        spread: Array,
        exists: Array,
        stirred: Array,
        tiled: Callable[[Array], Array],
        *,
        anew: bool,
    ) -> Array:
        """The last node's noise is known to lie in an interval, so its share that meets the condition is
        exact."""
        assert outcome.condition
        low, high = (np.zeros(1), np.ones(1)) if anew else map(tiled, self._outcome_noise)
        start, stop = outcome.condition.band(eta, spread)
        overlap = np.clip(np.minimum(high, stop) - np.maximum(low, start), 0, None) / np.maximum(
            high - low, 1e-300
        )
        chance = np.where(high > low, overlap, (start <= low) & (low <= stop) & (start < stop))
        chance = np.where(exists, chance, outcome.condition.holds_where_absent)
        if outcome.name not in self.unit.values or outcome.name in self.unit.censored:
            return chance
        return np.where(stirred, chance, outcome.measure(np.array([self.unit.values[outcome.name]]), exists))

    @cached_property
    def _outcome_noise(self) -> tuple[Array, Array]:
        name, family = self.outcome.name, self.outcome.family
        if name not in self.unit.values:
            return np.zeros(1), np.ones(1)
        eta, spread, exists = self.equations.law(name, self.world.values)
        y = np.array([self.unit.values[name]])
        low, high = (
            family.below(y, eta, spread),
            np.ones(1) if name in self.unit.censored else family.cdf(y, eta, spread),
        )
        return np.where(exists, low, 0), np.where(exists, high, 1)
