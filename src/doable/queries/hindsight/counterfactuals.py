"""What would have happened to this unit?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from doable.errors import InputError
from doable.models.families.base import Value
from doable.models.fit import Fit
from doable.queries import caveats
from doable.queries.hindsight.abduction import twins_of
from doable.queries.hindsight.twins import ASSUMPTION, Twins
from doable.queries.hindsight.units import Unit
from doable.queries.population import Population
from doable.queries.statements import Do, Outcome, describe
from doable.queries.support import gaps
from doable.results import Estimate, Result, Table, shown
from doable.results.frames import Record, record


@dataclass(frozen=True)
class Chance:
    """A counterfactual probability under our noise assumption, and its bounds under any."""

    probability: Estimate
    bounds: tuple[float, float]
    bounds_interval: tuple[float, float]
    """The bounds, widened by the posterior's uncertainty about them."""


def chance_of(twins: Twins, do: Do, level: float) -> Chance:
    samples, (low, high) = twins.expected([do])[0], twins.bounds(do)
    lows, highs = Estimate.of(np.minimum(low, samples), level), Estimate.of(np.maximum(high, samples), level)
    return Chance(Estimate.of(samples, level), (lows.mean, highs.mean), (lows.lower, highs.upper))


@dataclass(frozen=True, repr=False)
class Counterfactual(Result):
    quantity: str
    observed: dict[str, Value | None]
    do: dict[str, Value]
    level: float
    estimate: Estimate
    bounds: tuple[float, float] | None
    bounds_interval: tuple[float, float] | None
    assumption: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def estimates(self) -> Mapping[str, Estimate]:
        return {self.quantity: self.estimate}

    def records(self) -> Iterator[Record]:
        yield record(self, "observed", "level", "assumption", "notes", "warnings")

    def blocks(self) -> Iterator[str | Table]:
        yield f"For the unit with {shown(self.observed)}, had it been {shown(self.do) or 'the same'}:"
        bounds = [f"{self.bounds[0]:.2f} to {self.bounds[1]:.2f}"] if self.bounds else []
        yield Table(
            ["", f"estimate ({self.level:.0%} interval)", *(["bounds"] if bounds else [])],
            [[self.quantity, self.estimate, *bounds]],
        )
        yield f"Assumes: {self.assumption}"


def counterfactual(
    fit: Fit, unit: Unit, do: Do, outcome: Outcome, *, level: float, seed: int
) -> Counterfactual:
    if outcome.name in do:
        raise InputError(f"{outcome.name!r} is the outcome, so it cannot also be set. Choose another node.")
    twins = twins_of(fit, unit, outcome, do, seed, draws=1000, particles=512)
    if outcome.condition:
        chance = chance_of(twins, do, level)
        estimate, bounds, interval = chance.probability, chance.bounds, chance.bounds_interval
    else:
        samples = twins.expected([do])[0]
        if np.isnan(samples).any():
            raise InputError(
                f"{outcome.name} might not have existed then, so it has no mean. "
                f"Ask for a chance, such as '{outcome.name}<=VALUE'."
            )
        estimate, bounds, interval = Estimate.of(samples, level), None, None
    return Counterfactual(
        quantity=str(outcome),
        observed={name: unit.show(name) for name in (*unit.groups, *unit.values)},
        do=describe(do),
        level=level,
        estimate=estimate,
        bounds=bounds,
        bounds_interval=interval,
        assumption=ASSUMPTION,
        notes=caveats.notes(fit, outcome),
        warnings=(
            *caveats.about(fit, outcome, is_mean=False),
            *twins.warnings,
            *gaps(fit, context_of(unit, do), do),
        ),
    )


def context_of(unit: Unit, do: Do) -> Population:
    """The unit's groups and the treatments' own parents: where support for a change is judged."""
    graph = unit.data.graph
    parents = (
        {parent for name in do for parent in graph.nodes[name].causes} - do.keys() - graph.descendants(do)
    )
    values = [
        (name, unit.data.families[name].show(unit.values[name]))
        for name in sorted(parents & unit.values.keys())
    ]
    return Population.of(unit.data, [*unit.groups.items(), *values])
