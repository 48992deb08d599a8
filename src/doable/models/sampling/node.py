"""Samples one node until its draws pass their checks, extending and retuning by itself."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from doable.arrays import Array
from doable.models.dataset import IMPUTATIONS, Dataset
from doable.models.health import CHAINS, Health
from doable.models.mechanism import Mechanism
from doable.models.sampling.mixing import worst_mixing
from doable.models.sampling.nuts import Nuts
from doable.models.sampling.orbits import Orbits
from doable.models.sampling.pilot import approximate, best_law
from doable.models.sampling.problem import Problem
from doable.models.sampling.whitening import Density


class Sampler(Protocol):
    def tuned(self, density: Density, rng: np.random.Generator) -> "Sampler": ...

    def run(self, density: Density, draws: int, thin: int, rng: np.random.Generator) -> tuple[Array, int]:
        """One chain's white noise, and how many of its moves diverged."""


SAMPLERS: tuple[Sampler, ...] = (Orbits(0.1), Orbits(0.01), Nuts(400, 0.98, 9), Nuts(800, 0.998, 10))
"""From the quickest to the most careful."""
ROUNDS = 8
STUCK = 1.05
"""An R-hat that running on is unlikely to mend."""
BLOCK = 2000
"""The parameters that one task diagnoses."""


@dataclass(frozen=True)
class Sampled:
    mechanism: Mechanism
    draws: dict[str, Array]
    health: Health


@dataclass(frozen=True)
class Run:
    draws: dict[str, Array]
    """Each shaped (chain, draw, ...)."""
    divergences: int

    def extended(self, more: "Run") -> "Run":
        """Every other draw of this run, then a further one at twice the thinning."""
        draws = {name: np.hstack([own[:, ::2], more.draws[name]]) for name, own in self.draws.items()}
        return Run(draws, self.divergences + more.divergences)


def sample_node(
    mechanism: Mechanism,
    data: Dataset,
    count: int,
    seed: np.random.SeedSequence,
    executor: Executor,
    tick: Callable[[float], None],
) -> Sampled:
    """`tick` is told each share of the first round that is done."""
    lacking = int(data.lacking(mechanism.family.name, mechanism.inputs, data.imputed).sum())
    tables = executor.submit(_densities, mechanism, data, IMPUTATIONS if lacking else 1).result()
    densities = tables if lacking else tables * CHAINS
    problem, length, rng = tables[0].problem, count // len(densities), np.random.default_rng(seed)

    def tuned(sampler: Sampler) -> Sampler:
        return executor.submit(sampler.tuned, tables[0], rng.spawn(1)[0]).result()

    def run(sampler: Sampler, draws: int, thin: int, share: float = 0) -> Run:
        futures = [executor.submit(_chain, sampler, each, draws, thin, rng.spawn(1)[0]) for each in densities]
        for future in futures:
            future.add_done_callback(lambda _: tick(share / len(densities)))
        chains, divergences = zip(*(future.result() for future in futures), strict=True)
        futures.clear()  # so that each chain's draws are freed as they are stacked
        return Run({key: np.stack([c.pop(key) for c in chains]) for key in list(chains[0])}, sum(divergences))

    samplers = iter(SAMPLERS)
    sampler, thin = tuned(next(samplers)), 1
    latest = run(sampler, length, thin, 1)
    for rounds in range(1, ROUNDS + 1):
        ess, rhat = _diagnose(latest.draws.values(), executor, imputed=bool(lacking))
        health = Health(int(problem.weights.sum()), lacking, ess, rhat, latest.divergences, rounds)
        if not health.faults or rounds == ROUNDS:
            break
        if health.divergences or rhat > STUCK or thin >= 8:
            if (careful := next(samplers, None)) is None:
                break
            sampler, thin = tuned(careful), min(thin, 2)
            latest = run(sampler, length, thin)
        else:
            thin *= 2
            latest = latest.extended(run(sampler, length // 2, thin))
    pooled = {
        key: (own.swapaxes(0, 1) if lacking else own).reshape(count, *own.shape[2:])
        for key, own in latest.draws.items()
    }
    return Sampled(problem.mechanism, pooled, health)


def _densities(mechanism: Mechanism, data: Dataset, tables: int) -> list[Density]:
    first = best_law(mechanism, data, data.completed(0))
    others = (Problem.of(first.problem.mechanism, data, data.completed(m)) for m in range(1, tables))
    return [Density.of(first), *(Density.of(approximate(problem, first.pilot)) for problem in others)]


def _chain(
    sampler: Sampler, density: Density, draws: int, thin: int, rng: np.random.Generator
) -> tuple[dict[str, Array], int]:
    whites, divergences = sampler.run(density, draws, thin, rng)
    return density.named(whites), divergences


def _diagnose(parameters: Iterable[Array], executor: Executor, *, imputed: bool) -> tuple[float, float]:
    flat = [draws.reshape(*draws.shape[:2], -1) for draws in parameters]
    blocks = [np.concatenate([each for each in flat if each.shape[-1] <= BLOCK], axis=-1)]
    blocks += [
        each[..., start : start + BLOCK]
        for each in flat
        if each.shape[-1] > BLOCK
        for start in range(0, each.shape[-1], BLOCK)
    ]
    ess, rhat = np.transpose(list(executor.map(partial(worst_mixing, apart=imputed), blocks)))
    return float(ess.min()), float(rhat.max())
