"""Columns that must not be adjusted for, or that add nothing, each with the reason."""

import re
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from doable.arrays import Array
from doable.errors import InputError
from doable.studies.findings import listed

COPY = 0.9999
"""The correlation from which two columns differ by no more than their rounding."""
SUSPECT = 0.995
COPIED = "it is a copy of the outcome"

_ID = re.compile(r"(^|[\W_])(id|ids|uuid|guid|key|index|idx|row|seqn|serial|unnamed)([\W_]|$)", re.IGNORECASE)
_TIME = re.compile(r"(^|[\W_])(time|date|hour|day|week|month|year|period|age)s?([\W_]|$)", re.IGNORECASE)


def is_named_like_id(name: str) -> bool:
    return bool(_ID.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)))


def is_categorical(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype)


def screen(
    covariates: pd.DataFrame, outcome: pd.Series, arms: pd.Series, vouched: Collection[str]
) -> dict[str, str]:
    """A `vouched` column is never taken for an identifier, and outlives its copies.

    A column that gives the treatment away stays in: it may be the confounder that rules the study out.
    """
    reasons = {}
    for name in map(str, covariates):
        values = covariates[name]
        counts = values.value_counts(dropna=False)
        others = len(values) - int(counts.max())
        if others < min(5, len(values) / 20):
            reasons[name] = f"it is the same in all rows{f' but {others}' if others else ''}"
        elif _copies(values, outcome, arms):
            reasons[name] = COPIED
        elif name not in vouched and _identifies(name, values.dropna(), int((counts > 0).sum())):
            reasons[name] = "it is an identifier"
    rest = sorted(
        (name for name in map(str, covariates) if name not in reasons), key=lambda n: n not in vouched
    )
    return reasons | dict(_collinear(covariates[rest]))


def _identifies(name: str, values: pd.Series, distinct: int) -> bool:
    if distinct < 0.9 * len(values):
        return False
    if is_categorical(values):
        return True
    counts_rows = np.ptp(values) < 1.5 * distinct and not _TIME.search(name)  # time is often a confounder
    return bool((values % 1 == 0).all() and (is_named_like_id(name) or counts_rows))


def _copies(values: pd.Series, outcome: pd.Series, arms: pd.Series) -> bool:
    seen = values.notna()
    if seen.sum() < max(20, len(values) / 2):
        return False
    values, outcome, arms = values[seen], outcome[seen], arms[seen]
    if is_categorical(values):
        return values.nunique() < len(values) / 2 and _partition(values) == _partition(outcome)
    x, y = _standard(values.to_numpy()), _standard(outcome.to_numpy())
    if abs(r := x @ y) < 0.5:
        return False
    if abs(_standard(values.rank().to_numpy()) @ _standard(outcome.rank().to_numpy())) > 1 - 1e-12:
        return True  # such as its logarithm
    if abs(r) < COPY:
        return False
    # A close baseline lacks the treatment's effect, which a copy has.
    left = _standard(y - r * x)
    return bool(abs(left @ _standard((arms.cat.codes > 0).to_numpy(float))) * np.sqrt(len(y)) < 4)


def _collinear(covariates: pd.DataFrame) -> Iterator[tuple[str, str]]:
    partitions: dict[bytes, str] = {}
    for name, values in covariates.items():
        if is_categorical(values) and (first := partitions.setdefault(_partition(values), str(name))) != name:
            yield str(name), f"it says the same as {first}"
    names, x = _numbers(covariates)
    alike = np.tril(np.abs(x.T @ x) > COPY, -1)
    for place in np.flatnonzero(alike.any(axis=1)):
        yield names[place], f"it is collinear with {names[alike[place].argmax()]}"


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
        y = _standard(outcome.to_numpy())
        weights = np.linalg.lstsq(x.T @ x, x.T @ y)[0]
        if np.linalg.norm(y - x @ weights) < 1e-4:
            parts = [name for name, weight in zip(names, weights, strict=True) if abs(weight) > 1e-3]
            raise InputError(
                f"{subject} it is an exact sum of {listed(parts)}. List those of them that were "
                "measured after the treatment under `post_treatment`."
            )


def suspicions(covariates: pd.DataFrame, outcome: pd.Series, *, binary: bool) -> Iterator[str]:
    """Columns that know the outcome too well, but that the data cannot prove to be copies."""
    advice = "If it was measured after the treatment, list it under post_treatment."
    for name, values in covariates.select_dtypes(float).items():
        if binary:
            ends = values.groupby(outcome).agg(["min", "max"])
            if ends["max"].min() < ends["min"].max():
                yield f"{name} separates the two outcomes perfectly, so the prior bounds the fit. {advice}"
        elif abs(_standard(values.to_numpy()) @ _standard(outcome.to_numpy())) > SUSPECT:
            yield f"{name} is nearly a copy of the outcome. {advice}"


def _partition(values: pd.Series) -> bytes:
    """Equal for two columns that part the rows alike."""
    return pd.factorize(values)[0].tobytes()


def _numbers(covariates: pd.DataFrame) -> tuple[list[str], Array]:
    numbers = covariates.select_dtypes(float)
    return list(numbers.columns), _standard(numbers.to_numpy(float))


def _standard(x: Array) -> Array:
    """Centred columns of length one, whose products are correlations. A gap counts as the mean."""
    centred = np.nan_to_num(x - np.nanmean(x, axis=0))
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))
