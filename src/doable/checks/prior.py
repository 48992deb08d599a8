"""The prior predictive check: what each node's priors expect, before they see its values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from doable.models.dataset import Dataset
from doable.models.families.base import TINY
from doable.models.mechanism import Mechanism
from doable.models.priors import prior_draws
from doable.queries.statements import Condition, Outcome
from doable.results import Estimate, Result, Table

DRAWS, ROWS = 1000, 300
CONFLICT = 0.005
"""The priors conflict with the data if less than this share of their draws lies beyond it."""


@dataclass(frozen=True)
class Expectation:
    quantity: str
    observed: float
    prior: Estimate
    conflict: bool


@dataclass(frozen=True, repr=False)
class PriorCheck(Result):
    verdict: str
    expectations: tuple[Expectation, ...]

    def estimates(self) -> Mapping[str, Estimate]:
        return {each.quantity: each.prior for each in self.expectations}

    def blocks(self) -> Iterator[str | Table]:
        yield f"The priors are {self.verdict} {'with' if self.verdict == 'consistent' else 'by'} the data."
        rows = [
            (e.quantity, e.observed, e.prior.lower, e.prior.upper, "widen its `priors`" * e.conflict)
            for e in self.expectations
        ]
        yield Table(("", "observed", "prior from", "to", ""), rows)


def prior_check(data: Dataset, *, level: float, seed: int) -> PriorCheck:
    """Each node is drawn given its observed parents, and its mean and spread are held against the
    observed."""
    rng, expectations = np.random.default_rng(seed), []
    for name in data.modelled:
        mechanism = Mechanism.build(name, data)
        family, complete = mechanism.family, ~np.isnan(sum(data.values[n] for n in (name, *mechanism.inputs)))
        rows = rng.permutation(np.flatnonzero(data.observed(name) & complete))[:ROWS]
        if not len(rows):
            continue
        eta, spread = mechanism.predict(
            {n: data.values[n][rows] for n in mechanism.inputs},
            prior_draws(mechanism, data.groups, DRAWS, rng),
        )
        drawn = family.draw(rng.uniform(TINY, 1 - TINY, (family.noise_size, DRAWS, len(rows))), eta, spread)
        outcome = (
            Outcome.parse(data, name) if family.ordered else Outcome(family, Condition(family, "=", 0.0))
        )
        simulated, seen = (outcome.measure(values, np.ones(1)) for values in (drawn, data.values[name][rows]))
        statistics = {str(outcome): (simulated.mean(axis=1), float(seen.mean()))}
        if not outcome.condition:
            statistics[f"sd of {name}"] = simulated.std(axis=1), float(seen.std())
        for label, (samples, observed) in statistics.items():
            beyond = min((samples <= observed).mean(), (samples >= observed).mean())
            expectations.append(
                Expectation(label, observed, Estimate.of(samples, level), bool(beyond < CONFLICT))
            )
    return PriorCheck(
        "contradicted" if any(e.conflict for e in expectations) else "consistent", tuple(expectations)
    )
