"""What the raw data seems to say, for comparison with an effect."""

import numpy as np

from doable.models.families.levelled import Levelled
from doable.queries.question import Question
from doable.queries.statements import Do

ENOUGH_ROWS = 20


def naive_levels(question: Question, arms: list[Do], quantile: float | None) -> list[float]:
    """The outcome among the rows that happen to have each arm's values, with no adjustment.

    Where too few rows have a number exactly, a straight line through the rows stands in. NaN if nothing can.
    """
    data, outcome = question.fit.data, question.outcome
    y = outcome.measure(data.values[outcome.name], data.exists(outcome.name, data.values))
    rows = question.population.rows(data.values) & ~np.isnan(y + sum(data.values[name] for name in arms[0]))
    for name, value in question.population.evidence.items():
        if data.families[name].discrete:
            rows &= data.values[name] == value
    y, taken = y[rows], {name: data.values[name][rows] for name in arms[0]}
    matches = [np.all([taken[name] == change.plus for name, change in arm.items()], axis=0) for arm in arms]
    changes = [change for arm in arms for change in arm.values()]
    fewest = 1 if all(isinstance(change.family, Levelled) for change in changes) else ENOUGH_ROWS
    if not any(change.times for change in changes) and (fewest == 1 or min(map(np.sum, matches)) >= fewest):
        return [
            np.nan if not m.any() else float(y[m].mean() if quantile is None else np.quantile(y[m], quantile))
            for m in matches
        ]
    if len(y) < 2 or quantile is not None or not all(change.family.ordered for change in changes):
        return [np.nan] * len(arms)
    slopes = np.linalg.lstsq(np.column_stack([x - x.mean() for x in taken.values()]), y - y.mean())[0]
    return [
        float(y.mean() + slopes @ [arm[name].apply(x).mean() - x.mean() for name, x in taken.items()])
        for arm in arms
    ]
