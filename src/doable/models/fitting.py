"""From a dataset to a fit: impute, then sample every node apart and in parallel."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from doable.errors import FitError, InputError
from doable.graph.identify import regressions_needed
from doable.models import store
from doable.models.dataset import Dataset
from doable.models.families.base import Family
from doable.models.fit import Fit
from doable.models.imputation import fill_the_rest, impute
from doable.models.keeping import fresh_lineage, keep
from doable.models.mechanism import Draws, Mechanism, Window
from doable.models.sampling.choice import Sampled, sample_node
from doable.models.sampling.pilot import best_law
from doable.models.sampling.workers import MOST_WORKERS, pool

DRAWS_STEP = 40
"""Draws must split evenly among chains and among imputations, and halve."""


def fit_dataset(
    data: Dataset,
    *,
    draws: int,
    seed: int = 0,
    workers: int | None = None,
    progress: Callable[[float], None] = lambda share: None,
    last: Fit | None = None,
) -> Fit:
    """`progress` is told each further share of the work that is done. The nodes of `last` stay unless their
    rows or their declarations have changed enough."""
    if draws < 1:
        raise InputError(f"The number of draws must be positive, got {draws}.")
    draws += -draws % DRAWS_STEP
    digest = store.digest(data)
    mechanisms = {mechanism.key: mechanism for mechanism in _mechanisms(data)}
    imputing, filling, *seeds, keeping = np.random.SeedSequence(seed).spawn(3 + len(mechanisms))
    seed_of = dict(zip(mechanisms, seeds, strict=True))
    kept, reasons = (
        keep(last, mechanisms, data, np.random.default_rng(keeping))
        if last and last.count == draws
        else ({}, dict.fromkeys(mechanisms, "the fit is from nothing"))
    )
    lineage = {k: kept[k].lineage if k in kept else fresh_lineage(m, data) for k, m in mechanisms.items()}
    costs = {key: _cost(mechanism, data) for key, mechanism in mechanisms.items() if key not in kept}

    coordinators = ThreadPoolExecutor(MOST_WORKERS)
    try:
        with pool(data.length * len(costs), workers if costs else 1) as executor:
            data = replace(data, imputed=executor.submit(impute, data, mechanisms, imputing).result())
            for name in {mechanisms[key].family.name for key in costs if key not in data.modelled}:
                # A node's extra regressions must share its noise law.
                law = executor.submit(_best_family, mechanisms[name], data).result()
                mechanisms |= {
                    key: replace(m, family=law) for key, m in mechanisms.items() if m.family.name == name
                }

            def sample(key: str) -> Sampled:
                weight = costs[key] / sum(costs.values())
                return sample_node(
                    mechanisms[key], data, draws, seed_of[key], executor, lambda done: progress(done * weight)
                )

            heaviest_first = sorted(costs, key=costs.__getitem__, reverse=True)
            sampled = dict(zip(heaviest_first, coordinators.map(sample, heaviest_first), strict=True))
    finally:
        coordinators.shutdown(wait=False, cancel_futures=True)

    if faults := [
        f"{key}: {' and '.join(node.health.faults)}" for key, node in sampled.items() if node.health.faults
    ]:
        raise FitError(
            f"The fit failed its checks, even after retuning. {'; '.join(faults)}. "
            "Ask for more draws, or simplify that node: fewer `varying` slopes, "
            "`linear` shapes, tighter `priors`."
        )
    sampled |= {key: Sampled(node.mechanism, node.draws, node.health) for key, node in kept.items()}
    chosen = {key: sampled[key].mechanism for key in mechanisms}
    posterior = {name: values for key in mechanisms for name, values in sampled[key].draws.items()}
    families = data.families | {name: chosen[name].family for name in data.modelled}
    data = replace(data, families=families, imputed=fill_the_rest(data, chosen, posterior, filling))
    health = {
        key: replace(sampled[key].health, caveat=_caveat(chosen[key], data, posterior)) for key in mechanisms
    }
    return Fit(
        data, chosen, health, posterior, draws, seed=seed, digest=digest, lineage=lineage, sampled=reasons
    )


def _mechanisms(data: Dataset) -> Iterator[Mechanism]:
    for name in data.modelled:
        yield Mechanism.build(name, data)
    for name, inputs in regressions_needed(data.graph):
        yield Mechanism.regressing(name, inputs, data)


def _best_family(mechanism: Mechanism, data: Dataset) -> Family:
    return best_law(mechanism, data, data.completed(0)).problem.mechanism.family


def _cost(mechanism: Mechanism, data: Dataset) -> float:
    """A rough guide for the order of work and the progress bar."""
    sizes = [len(data.groups[term.group]) * len(term.sd) for term in mechanism.terms if term.group]
    rows = data.length * min(len(mechanism.inputs), 8) / 8
    return (200 + rows + sum(sizes) * len(mechanism.family.intercepts)) * (3 if sizes else 1)


def _caveat(mechanism: Mechanism, data: Dataset, draws: Draws) -> str:
    name, values = mechanism.family.name, data.completed(0)
    rows = np.flatnonzero(data.observed(name))[:20_000]
    inputs = {parent: np.nan_to_num(values[parent][rows]) for parent in mechanism.inputs}
    if not inputs or not mechanism.family.is_determined(
        values[name][rows], *mechanism.predict(inputs, Window(draws, slice(40)))
    ):
        return ""
    return (
        f"{name} is perfectly predicted by its parents in this data "
        "(separation), so its noise is not testable "
        "and the priors, not the data, set how sharp its effects look."
    )
