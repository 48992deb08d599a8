"""How an answer was identified, and what that assumes, in words."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from doable.graph.identify import Instrument, Plan
from doable.models.fit import Fit

WEAK = 10
"""The usual floor for an instrument's first-stage F statistic."""


@dataclass(frozen=True)
class Identification:
    method: str
    adjusted_for: tuple[str, ...]
    assumption: str
    through: tuple[str, ...] = ()
    """The front door's mediators, or the instrument."""
    strength: float | None = None

    @classmethod
    def by_plan(cls, fit: Fit, plan: Plan, treatments: Collection[str], outcome: str) -> Self:
        graph = fit.graph
        after = graph.descendants(treatments) & {outcome, *graph.ancestors([outcome])}
        used = {name for node in {outcome, *after} & plan.inputs.keys() for name in plan.inputs[node]}
        adjusted = tuple(name for name in graph.order if name in used - after - set(treatments))
        if plan.method == "back-door":
            return cls(
                plan.method,
                adjusted,
                "The graph leaves out no common cause of the treatment and the outcome.",
            )
        mediators = tuple(
            name
            for name in graph.order
            if name in after & plan.natural.keys() and not plan.natural[name] >= set(treatments)
        )
        assumption = (
            f"The confounded part of the effect runs wholly through {', '.join(mediators)}, "
            "which no hidden cause of the treatment reaches."
        )
        return cls(plan.method, adjusted, assumption, mediators)

    @classmethod
    def by_instrument(cls, instrument: Instrument, strength: float) -> Self:
        name, treatment = instrument.name, instrument.treatment
        assumption = (
            f"{name} reaches {instrument.outcome} only through {treatment}, and each "
            f"unit of {treatment} adds the same "
            f"for everybody. If it does not, but {name} pushes everybody the same way, "
            "this is the effect on those it moves."
        )
        return cls("instrument", instrument.covariates, assumption, (name,), strength)

    @property
    def doubts(self) -> tuple[str, ...]:
        if self.strength is None or self.strength >= WEAK:
            return ()
        return (
            f"{self.through[0]} is a weak instrument (F = {self.strength:.1f}, under "
            f"{WEAK}), so the estimate may be far off.",
        )

    def __str__(self) -> str:
        adjusted = f", adjusting for {', '.join(self.adjusted_for)}" if self.adjusted_for else ""
        return f"Identified by the {self.method} method{adjusted}. Assumes: {self.assumption}"
