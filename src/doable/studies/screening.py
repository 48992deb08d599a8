"""Columns that must not be adjusted for, or that add nothing, each with the reason."""

import re
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from doable.arrays import Array
from doable.errors import InputError
from doable.studies.copies import ALIKE, NEARLY, are_alike, is_blurred_copy, is_copy, standard
from doable.studies.findings import listed
from doable.studies.variables import is_categorical, is_date

SUSPECT = 0.995
"""The correlation with the outcome that earns a warning."""
DISTINCT = 0.9
"""The share of an identifier's values."""
RELATED = 14
"""Chi-squared with two degrees of freedom, which chance exceeds once in a thousand."""
COPIED = "it is a copy of the outcome"
BLURRED = "it is all but a copy of the outcome"
IDENTIFIER = "it is an identifier"

# `price index` and `key account revenue` are amounts.
_ID = re.compile(
    r"(^|[\W_])(id|ids|uuid|guid|seqn)([\W_]|$)|(^|[\W_])(key|idx)$"
    r"|^(index|row|serial|unnamed)[\W_]*(no|num|number|index|\d*)$",
    re.IGNORECASE,
)
_TIME = re.compile(r"(^|[\W_])(time|date|hour|day|week|month|year|period|age)s?([\W_]|$)", re.IGNORECASE)


def is_named_like_id(name: str) -> bool:
    return bool(_ID.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)))


def screen(
    covariates: pd.DataFrame,
    outcome: pd.Series,
    arms: pd.Series,
    vouched: Collection[str],
    cells: pd.DataFrame | None = None,
) -> dict[str, str]:
    """A `vouched` column gets the benefit of every doubt, and outlives its copies. `cells` tell dates.

    A column that gives the treatment away stays in: it may be the confounder that rules the study out.
    """
    reasons = {}
    for name in map(str, covariates):
        values = covariates[name]
        others = len(values) - int(values.value_counts(dropna=False).max())
        if others < min(5, len(values) / 20):
            reasons[name] = f"it is the same in all rows{f' but {others}' if others else ''}"
        elif is_copy(values, outcome):
            reasons[name] = COPIED
        elif name in vouched:
            continue
        elif is_blurred_copy(values, outcome, arms):
            reasons[name] = BLURRED
        elif _identifies(name, values, outcome, arms) and not (cells is not None and is_date(cells[name])):
            reasons[name] = IDENTIFIER
    rest = sorted(
        (name for name in map(str, covariates) if name not in reasons), key=lambda n: n not in vouched
    )
    return reasons | dict(_collinear(covariates[rest]))


def _identifies(name: str, values: pd.Series, outcome: pd.Series, arms: pd.Series) -> bool:
    seen, distinct = values.dropna(), values.nunique()
    if distinct < DISTINCT * len(seen):
        return False
    if is_categorical(values):
        return True
    if (seen % 1 != 0).any():
        return False
    if is_named_like_id(name):
        return True
    if np.ptp(seen) >= 1.5 * distinct or _TIME.search(name):  # time is often a confounder
        return False
    # A rank looks like a shuffled row number, but bears on the outcome.
    return seen.is_monotonic_increasing or not _is_related(values, _within(outcome, arms))


def _within(outcome: pd.Series, arms: pd.Series) -> pd.Series:
    ranks = outcome.groupby(arms).rank(pct=True)
    return ranks - ranks.groupby(arms).transform("mean")


def _is_related(values: pd.Series, other: pd.Series) -> bool:
    x = standard(values.rank().to_numpy())
    shares = standard(other.to_numpy(float)) @ np.column_stack([x, standard(x**2)])
    return bool(len(x) * (shares @ shares) > RELATED)


def _collinear(covariates: pd.DataFrame) -> Iterator[tuple[str, str]]:
    partitions: dict[bytes, str] = {}
    for name, values in covariates.select_dtypes("category").items():
        if (first := partitions.setdefault(pd.factorize(values)[0].tobytes(), str(name))) != name:
            yield str(name), f"it says the same as {first}"
    names, x = _numbers(covariates)
    for name, alike in zip(names, np.tril(np.abs(x.T @ x) > ALIKE, -1), strict=True):
        for other in (names[place] for place in np.flatnonzero(alike)):
            if are_alike(covariates[name], covariates[other]):
                yield name, f"it is collinear with {other}"
                break


def refuse_untestable(covariates: pd.DataFrame, outcome: pd.Series, arms: pd.Series) -> None:
    """Without noise there is no interval, and such an outcome was computed and not measured."""
    subject = f"The effect on {outcome.name!r} is not testable:"
    if outcome.nunique() == 1:
        raise InputError(f"{subject} it is the same in every row. Check the column, or choose another.")
    if (outcome.groupby(arms).nunique() == 1).all():
        raise InputError(
            f"{subject} it is an exact function of {arms.name!r}, with no variation within an arm. "
            "Check that it was measured, and not derived from the treatment."
        )
    names, x = _numbers(covariates)
    if len(outcome) > 2 * len(names) + 10:
        y = standard(outcome.to_numpy())
        weights = np.linalg.lstsq(x.T @ x, x.T @ y)[0]
        if np.linalg.norm(y - x @ weights) < 1e-4:
            parts = [name for name, weight in zip(names, weights, strict=True) if abs(weight) > 1e-3]
            raise InputError(
                f"{subject} it is an exact sum of {listed(parts)}. List those of them that were "
                "measured after the treatment under `post_treatment`."
            )


def suspicions(
    candidates: pd.DataFrame, excluded: Mapping[str, str], outcome: pd.Series, arms: pd.Series
) -> Iterator[str]:
    """Columns on which the estimate turns, and whose place in it the data cannot settle."""
    later = "If it was measured after the treatment, list it under post_treatment."
    earlier = "If it may be a confounder, list it under priority_covariates, and if not, under exclude."
    binary = outcome.nunique() == 2
    for name, values in candidates.items():
        reason, seen = excluded.get(str(name)), values.notna()
        if reason == BLURRED:
            yield f"{name} is kept out as a copy of the outcome, but could be a close baseline. {earlier}"
        elif is_categorical(values):
            if binary and not reason and outcome.groupby(values).nunique().max() == 1:
                yield f"Each level of {name} has one outcome only, which hides any effect. {later}"
        elif reason == IDENTIFIER:
            if _is_related(values, _within(outcome, arms)) and _is_related(values, arms.cat.codes > 0):
                yield f"{name} is kept out as an identifier, but goes with treatment and outcome. {earlier}"
        elif reason:
            continue
        elif binary and _separates(values, outcome):
            yield f"{name} separates the two outcomes perfectly, so the prior bounds the fit. {later}"
        elif seen.sum() >= 20:
            likeness = abs(standard(values[seen].to_numpy()) @ standard(outcome[seen].to_numpy()))
            if likeness > (NEARLY if binary else SUSPECT):
                yield f"{name} is nearly a copy of the outcome. {later}"


def _separates(values: pd.Series, outcome: pd.Series) -> bool:
    ends = values.groupby(outcome).agg(["min", "max"])
    return bool(ends["max"].min() < ends["min"].max())


def _numbers(covariates: pd.DataFrame) -> tuple[list[str], Array]:
    numbers = covariates.select_dtypes(float)
    return list(numbers.columns), standard(numbers.to_numpy(float))
