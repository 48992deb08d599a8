"""Dose-response curves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from doable.errors import InputError
from doable.models.dataset import Dataset
from doable.models.families.base import Value
from doable.models.families.levelled import Levelled
from doable.queries import caveats, instrumental
from doable.queries.identification import Identification
from doable.queries.predictions import quantity
from doable.queries.question import Arm, Question
from doable.queries.statements import Change, Do, family_for
from doable.queries.support import gaps
from doable.results import Estimate, Result, Table, shown
from doable.results.frames import Record, record

POINTS = 11


@dataclass(frozen=True)
class Point:
    value: Value
    estimate: Estimate
    supported: bool


@dataclass(frozen=True, repr=False)
class Curve(Result):
    treatment: str
    quantity: str
    given: dict[str, Value]
    level: float
    points: tuple[Point, ...]
    identification: Identification
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def estimates(self) -> Mapping[str, Estimate]:
        return {shown(point.value): point.estimate for point in self.points}

    def records(self) -> Iterator[Record]:
        for point in self.points:
            yield {"treatment": self.treatment, "quantity": self.quantity} | record(point)

    def blocks(self) -> Iterator[str | Table]:
        yield f"{self.quantity} as {self.treatment} is set, for {shown(self.given) or 'everybody'}:"
        rows = [
            (point.value, point.estimate, "" if point.supported else "beyond the data")
            for point in self.points
        ]
        yield Table((self.treatment, f"estimate ({self.level:.0%} interval)", ""), rows)
        yield str(self.identification)


def usual_doses(data: Dataset, name: str) -> list[Value]:
    """Every level, or evenly spaced values across the middle 95% of a number."""
    family = family_for(data, name, "a treatment")
    if isinstance(family, Levelled):
        return list(family.levels)
    low, high = np.quantile(data.values[name][data.observed(name)], [0.025, 0.975], method="nearest")
    doses = np.linspace(low, high, POINTS)
    return [family.show(dose) for dose in np.unique(doses.round() if family.discrete else doses)]


def curve(
    question: Question, doses: Sequence[Change], held: Do, *, quantile: float | None, level: float
) -> Curve:
    treatment = doses[0].family.name
    if treatment in held:
        raise InputError(
            f"{treatment!r} is the treatment, so --do cannot also set it. Give its doses in --values."
        )
    arms = [Arm(held | {treatment: dose}) for dose in doses]
    answer = instrumental.means(question, arms) if quantile is None else question.quantiles(arms, quantile)
    points = [
        Point(
            dose.value, Estimate.of(samples, level), not any(gaps(question.fit, question.population, arm.do))
        )
        for dose, arm, samples in zip(doses, arms, answer.samples, strict=True)
    ]
    return Curve(
        treatment=treatment,
        quantity=quantity(question, quantile),
        given=question.population.given,
        level=level,
        points=tuple(points),
        identification=answer.identification,
        notes=caveats.notes(question.fit, question.outcome),
        warnings=caveats.warnings(question, [arm.do for arm in arms], answer.identification, quantile),
    )
