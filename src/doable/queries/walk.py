"""One pass down a question's steps, for some units under some posterior draws."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from doable.arrays import Array
from doable.models.dataset import Values
from doable.models.families.base import TINY
from doable.models.families.levelled import Levelled
from doable.models.mechanism import Draws
from doable.queries.steps import Step


@dataclass(frozen=True)
class Leaf:
    """The outcome's law in one branch of the summed-out mediators, by draw and unit."""

    eta: Array
    spread: Array
    exists: Array | None
    weight: Array
    noise: Callable[[], Array]


@dataclass
class Noise:
    """Stratified uniforms that depend only on the node, so that every arm gets the same."""

    seed: tuple[int, ...]
    units: int
    draws: int
    made: dict[str, tuple[Array, Array]] = field(default_factory=dict)

    def of(self, step: Step, part: slice) -> Array:
        if step.name not in self.made:
            rng, size = (
                np.random.default_rng([*self.seed, zlib.crc32(step.name.encode())]),
                step.mechanism.family.noise_size,
            )
            strata = rng.permuted(np.tile(np.arange(self.units) / self.units, (size, 1)), axis=1)
            self.made[step.name] = strata[:, None], rng.random((size, self.draws, 1))
        strata, shifts = self.made[step.name]
        return np.asarray(np.clip((strata[..., part] + shifts) % 1, TINY, 1 - TINY))


@dataclass(frozen=True)
class Walk:
    """Some units under some draws. What no arm changes is computed once and kept."""

    values: Values
    draws: Draws
    moving: set[str]
    noise: Noise
    count: int
    units: slice = field(default_factory=lambda: slice(None))
    steady: dict[str, Array] = field(default_factory=dict)

    def part(self, units: slice) -> "Walk":
        values = {name: column[units] if column.ndim == 1 else column for name, column in self.values.items()}
        return Walk(values, self.draws, self.moving, self.noise, self.count, units)

    def leaves(
        self, steps: Sequence[Step], summed: dict[str, int], weight: Array, values: Values | None = None
    ) -> Iterator[Leaf]:
        step, values = steps[0], values or self.values
        seen, family = step.sees(values), step.mechanism.family
        eta, spread = self._predict(step, seen)
        exists = seen[step.gate] if step.gate else None

        def onward(value: Array, factor: Array | float) -> Iterator[Leaf]:
            for limit in step.limits:
                factor = factor * limit.met(value, exists)
            return self.leaves(steps[1:], summed, weight * factor, values | {step.name: value})

        if len(steps) == 1:
            shape = (self.count, weight.shape[-1])
            yield Leaf(
                eta, spread, exists, np.broadcast_to(weight, shape), lambda: self.noise.of(step, self.units)
            )
        elif step.evidence is None and step.name not in summed:
            noise, chance = self.noise.of(step, self.units), np.ones(1)
            if step.limits and exists is None:  # draw inside the range, rather than waste the draws outside
                lows, highs = zip(*(limit.band(eta, spread) for limit in step.limits), strict=True)
                low = reduce(np.maximum, lows)
                chance = np.maximum(reduce(np.minimum, highs) - low, 0)
                noise = np.clip(low + chance * noise, TINY, 1 - TINY)
            yield from onward(family.draw(noise, eta, spread) * (1 if exists is None else exists), chance)
        elif step.evidence is None:
            assert isinstance(family, Levelled)
            for code, chance in enumerate(family.probabilities(eta, spread)):
                yield from onward(
                    np.array([float(code)]), chance if exists is None else np.where(exists, chance, code == 0)
                )
        else:
            value = np.array([step.evidence])
            chance = np.exp(family.log_density(value, eta, spread)) if step.mechanism.inputs else np.ones(1)
            yield from onward(
                value,
                chance if exists is None else np.where(exists, chance, family.amount and step.evidence == 0),
            )

    def _predict(self, step: Step, seen: Values) -> tuple[Array, Array]:
        mechanism = step.mechanism
        changing = [term for term in mechanism.terms if self.moving & set(term.inputs)]
        if mechanism.key not in self.steady:
            steady = [term for term in mechanism.terms if not self.moving & set(term.inputs)]
            self.steady[mechanism.key] = mechanism.add_up(steady, seen, self.draws)
        return self.steady[mechanism.key] + mechanism.add_up(changing, seen, self.draws), mechanism.spread(
            self.draws
        )
