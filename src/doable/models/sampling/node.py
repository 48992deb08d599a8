"""Samples one node until its draws pass their checks, extending and retuning by itself."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

from doable.arrays import Array
from doable.models.dataset import IMPUTATIONS, Dataset
from doable.models.health import Health
from doable.models.mechanism import Mechanism
from doable.models.sampling.chains import Chain, Effort, run_chain
from doable.models.sampling.kernels import Whitening
from doable.models.sampling.pilot import approximate, best_law
from doable.models.sampling.problem import Problem
from doable.models.sampling.whitening import whitening

CHAINS = 4
ROUNDS = 6
EFFORTS = (
    Effort(100, 1, 0.8, 6),
    Effort(200, 1, 0.93, 8),
    Effort(400, 2, 0.98, 9),
    Effort(800, 2, 0.998, 10),
)
MANY_PARAMETERS = 200
"""Among more than this, some R-hat would pass 1.01 by chance unless the draws are thinned."""


@dataclass(frozen=True)
class Sampled:
    mechanism: Mechanism
    draws: dict[str, Array]
    health: Health


def sample_node(
    mechanism: Mechanism,
    data: Dataset,
    count: int,
    seed: np.random.SeedSequence,
    executor: Executor,
    tick: Callable[[float], None],
) -> Sampled:
    """`tick` is told each share of the first round that is done."""
    name = mechanism.family.name
    lacking = int(data.lacking(name, mechanism.inputs, data.imputed).sum())
    prepared = executor.submit(_prepare, mechanism, data, IMPUTATIONS if lacking else 1).result()
    runs = prepared if lacking else prepared * CHAINS
    problem, length = runs[0][0], count // len(runs)
    seeds = np.random.default_rng(seed)

    def run(draws: int, effort: Effort, share: float = 0) -> list[Chain]:
        futures = [
            executor.submit(run_chain, *each, draws, effort, int(seeds.integers(2**63))) for each in runs
        ]
        for future in futures:
            future.add_done_callback(lambda _: tick(share / len(runs)))
        return [future.result() for future in futures]

    efforts = iter(EFFORTS)
    effort = replace(next(efforts), thin=1 + (len(problem.priors.sd) > MANY_PARAMETERS))
    chains = run(length, effort, 1)
    for rounds in range(1, ROUNDS + 1):
        draws = {key: np.stack([chain.draws[key] for chain in chains]) for key in chains[0].draws}
        ess, rhat = _diagnose(list(draws.values()), executor, imputed=bool(lacking))
        health = Health(
            int(problem.weights.sum()), lacking, ess, rhat, sum(c.divergences for c in chains), rounds
        )
        if not health.faults or rounds == ROUNDS:
            break
        if health.divergences or rhat > 1.05:
            if (harder := next(efforts, None)) is None:
                break
            effort = replace(harder, thin=max(harder.thin, min(effort.thin, 2)))
            chains = run(length, effort)
        else:
            effort = replace(effort, thin=2 * effort.thin)
            chains = [
                chain.extended(more) for chain, more in zip(chains, run(length // 2, effort), strict=True)
            ]
    pooled = {
        key: (own.swapaxes(0, 1) if lacking else own).reshape(count, *own.shape[2:])
        for key, own in draws.items()
    }
    return Sampled(problem.mechanism, pooled, health)


def _prepare(mechanism: Mechanism, data: Dataset, tables: int) -> list[tuple[Problem, Whitening]]:
    first = best_law(mechanism, data, data.completed(0))
    others = [Problem.of(first.problem.mechanism, data, data.completed(m)) for m in range(1, tables)]
    approximations = [first, *(approximate(problem, first.pilot) for problem in others)]
    return [(approximation.problem, whitening(approximation)) for approximation in approximations]


def _diagnose(parameters: Sequence[Array], executor: Executor, *, imputed: bool) -> tuple[float, float]:
    flat = np.concatenate([draws.reshape(*draws.shape[:2], -1) for draws in parameters], axis=-1)
    blocks = np.array_split(flat, 1 + flat.shape[-1] // 500, axis=-1)
    ess, rhat = np.transpose(list(executor.map(partial(_worst, imputed=imputed), blocks)))
    return float(ess.min()), float(rhat.max())


def _worst(draws: Array, *, imputed: bool) -> tuple[float, float]:
    """Chains on different imputations are meant to differ, so each is ranked by itself: what is left
    to judge is how well each one mixes."""
    draws = np.moveaxis(stats.rankdata(draws, axis=1) if imputed else draws, -1, 0)
    ess = np.minimum(
        array_stats.ess(draws, method="bulk"), array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
    )
    return float(np.nan_to_num(ess).min()), float(np.nan_to_num(array_stats.rhat(draws), nan=np.inf).max())
