"""Which sampler a node gets."""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

from doable.models.dataset import IMPUTATIONS, Dataset
from doable.models.flexible.conjugate import exact_draws, is_conjugate, rows_used
from doable.models.health import CHAINS, Health
from doable.models.mechanism import Mechanism
from doable.models.sampling import node
from doable.models.sampling.mixing import worst_mixing
from doable.models.sampling.node import Sampled

__all__ = ["Sampled", "sample_node"]


def sample_node(
    mechanism: Mechanism,
    data: Dataset,
    count: int,
    seed: np.random.SeedSequence,
    executor: Executor,
    tick: Callable[[float], None],
) -> Sampled:
    """A flexible node first gets its terms, and then needs no chains if it is conjugate."""
    if data.graph.nodes[mechanism.family.name].surface == "flexible":
        from doable.models.flexible.found import with_found_terms

        searching, seed = seed.spawn(2)
        mechanism = executor.submit(with_found_terms, mechanism, data, searching).result()
        if is_conjugate(mechanism):
            sampled = executor.submit(_in_closed_form, mechanism, data, count, seed).result()
            tick(1.0)
            return sampled
    return node.sample_node(mechanism, data, count, seed, executor, tick)


def _in_closed_form(mechanism: Mechanism, data: Dataset, count: int, seed: np.random.SeedSequence) -> Sampled:
    lacking = int(data.lacking(mechanism.family.name, mechanism.inputs, data.imputed).sum())
    rng, tables = np.random.default_rng(seed), IMPUTATIONS if lacking else 1
    parts = [exact_draws(mechanism, data, data.completed(m), count // tables, rng) for m in range(tables)]
    draws = {
        name: np.stack([part[name] for part in parts], axis=1).reshape(count, *first.shape[1:])
        for name, first in parts[0].items()
    }
    rows = len(rows_used(mechanism, data, data.completed(0)))
    flat = np.hstack([own.reshape(count, -1) for own in draws.values()])
    runs = (
        flat.reshape(-1, tables, flat.shape[1]).swapaxes(0, 1)
        if lacking
        else np.stack(np.split(flat, CHAINS))
    )
    ess, rhat = worst_mixing(runs, apart=bool(lacking))
    return Sampled(mechanism, draws, Health(rows, lacking, ess, rhat, divergences=0, rounds=1))
