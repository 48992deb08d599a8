"""Telling a column that was derived from the outcome from one that only predicts it well."""

from itertools import pairwise

import numpy as np
import pandas as pd

from doable.arrays import Array
from doable.studies.variables import FEW_LEVELS, is_categorical

ALIKE = 0.9999
"""The correlation from which two columns differ by little more than their rounding."""
NEARLY = 0.95
"""The same for two columns of yes and no, which then differ in a few rows."""
FEWEST_ROWS = 20
AT_A_CUT = 3
"""The rows on either side that show a cut to run through the outcome's thick."""


def is_copy(values: pd.Series, outcome: pd.Series) -> bool:
    """Rescaled, rounded or cut into bands; or filled in for one of two outcomes only."""
    seen = values.notna()
    if len(values) >= FEWEST_ROWS and not seen.all() and outcome.nunique() == 2 and _tells(seen, outcome):
        return True
    values, outcome = values[seen], outcome[seen]
    levels, outcomes = values.nunique(), outcome.nunique()
    # Few rows of few outcomes could agree by chance.
    if (
        min(levels, outcomes) < 2
        or len(values) - outcome.value_counts().max() < 5
        or len(values) < FEWEST_ROWS
    ):
        return False
    if is_categorical(values) and outcomes == 2:
        return levels <= FEW_LEVELS and _tells(values, outcome)
    if outcomes == 2 and _tells(values == 0, outcome):
        return True  # the amount, where the outcome is whether there was any
    if levels <= FEW_LEVELS and levels < outcomes:
        return _is_cut(values, outcome)
    if is_categorical(values) or outcomes <= FEW_LEVELS:
        return levels == outcomes < len(values) / 2 and _tells(values, outcome)
    x, y = values.to_numpy(), outcome.to_numpy()
    return _rises(x, y) or _rises(-x, y)


def is_blurred_copy(values: pd.Series, outcome: pd.Series, arms: pd.Series) -> bool:
    """A close baseline lacks the treatment's effect, which a copy has. With no effect they look the same."""
    seen = values.notna().to_numpy()
    if not seen.all() and outcome.nunique() == 2 and _correlation(np.column_stack([seen, outcome])) > NEARLY:
        return len(seen) >= FEWEST_ROWS
    if is_categorical(values) or seen.sum() < FEWEST_ROWS or not are_alike(values[seen], outcome[seen]):
        return False
    x, y, treated = (standard(each.to_numpy(float)[seen]) for each in (values, outcome, arms.cat.codes > 0))
    return bool(abs(standard(y - (x @ y) * x) @ treated) * np.sqrt(len(y)) < 4)


def are_alike(one: pd.Series, other: pd.Series) -> bool:
    """In ranks too, since a few huge values make any two columns correlate."""
    pair = np.column_stack([one, other])
    return _correlation(pair) > ALIKE and _correlation(pd.DataFrame(pair).rank().to_numpy()) > 0.99


def standard(x: Array) -> Array:
    """Centred columns of length one, whose products are correlations. A gap counts as the mean."""
    centred = np.nan_to_num(x - np.nanmean(x, axis=0))
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))


def _correlation(pair: Array) -> float:
    return abs(float(standard(pair).prod(axis=1).sum()))


def _tells(values: pd.Series, outcome: pd.Series) -> bool:
    return bool(outcome.groupby(values).nunique().max() == 1)


def _rises(x: Array, y: Array) -> bool:
    tries = ((x[:50], y[:50]), (x, y))  # the top rows rule out most columns
    return all((np.diff(a[np.lexsort((a, b))]) >= 0).all() for a, b in tries)


def _is_cut(values: pd.Series, outcome: pd.Series) -> bool:
    """Each level is a band of the outcome. Distinct populations do not overlap either, but lie apart."""
    codes, y = pd.factorize(values)[0], outcome.to_numpy()
    order = np.argsort(y)
    edges = np.flatnonzero(np.diff(codes[order])) + 1
    if len(edges) > codes.max():
        return False
    bands, step = np.split(y[order], edges), np.diff(np.unique(y)).min()
    if any(low[-1] == high[0] for low, high in pairwise(bands)):
        return False
    if len(bands) == 2 and len(bands[0]) >= AT_A_CUT and not bands[0].any():
        return True  # whether there was any at all
    for low, high in pairwise(bands):
        if min(len(low), len(high)) >= AT_A_CUT:
            spread = min(np.ptp(np.quantile(band, [0.25, 0.75])) for band in (low, high))
            if high[AT_A_CUT - 1] - low[-AT_A_CUT] <= max(0.3 * spread, 1.5 * step):
                return True
    return False
