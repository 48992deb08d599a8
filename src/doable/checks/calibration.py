"""Whether each mechanism predicts the rows that it has not seen, by leave-one-out importance sampling."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

from doable.arrays import Array
from doable.models.families.levelled import Levelled
from doable.models.fit import Fit
from doable.models.mechanism import Window

ROWS, DRAWS, TESTED_DRAWS, BINS = 2000, 400, 20, 10
UNRELIABLE = 0.7
"""The Pareto k above which importance sampling cannot stand in for leaving a row out."""


@dataclass(frozen=True)
class Calibration:
    node: str
    rows: int
    elpd_loo: float
    """The expected log predictive density of a new row."""
    influential_rows: int
    coverage: float
    """The share of rows inside their 90% predictive intervals."""
    miscalibration: float
    """The largest gap between a predicted and an observed share."""
    p_value: float


def calibration(fit: Fit, name: str, rng: np.random.Generator) -> Calibration:
    data, mechanism, values = fit.data, fit.mechanisms[name], fit.data.completed(0)
    family, rows = mechanism.family, rng.permutation(np.flatnonzero(data.observed(name)))[:ROWS]
    eta, spread = mechanism.predict(
        {n: np.nan_to_num(values[n][rows]) for n in mechanism.inputs}, Window(fit.draws, slice(DRAWS))
    )
    y, censored = data.values[name][rows], data.is_censored(name)[rows]
    high = family.cdf(y, eta, spread)
    low, high = np.where(censored, high, family.below(y, eta, spread)), np.where(censored, 1, high)
    log_likelihood = np.where(
        censored, np.log(np.maximum(high - low, 1e-300)), family.log_density(y, eta, spread)
    )
    log_weights, shapes = array_stats.psislw(log_likelihood.T)
    weights = np.exp(log_weights).T
    ranks = (weights * (low + (high - low) * rng.random(len(rows)))).sum(axis=0)
    if isinstance(family, Levelled):
        by_draw = family.probabilities(eta, spread).swapaxes(0, 1)[:: DRAWS // TESTED_DRAWS]
        gap, p_value = np.median([_reliability(chances, y) for chances in by_draw], axis=0)
    else:
        gap, p_value = stats.kstest(ranks, "uniform")[:2]
    elpd = np.log(np.maximum((weights * np.exp(log_likelihood)).sum(axis=0), 1e-300)).mean()
    return Calibration(
        name,
        len(rows),
        float(elpd),
        int((shapes > UNRELIABLE).sum()),
        float((abs(ranks - 0.5) < 0.45).mean()),
        float(gap),
        float(p_value),
    )


def _reliability(chances: Array, y: Array) -> tuple[float, float]:
    """Among rows given a like chance of a level, does it come that often?

    The chances are those of one posterior draw, under which a true model's rows are independent. Chances
    that leave a row out would sort a group's rows into bins by their own outcomes.
    """
    gaps, p_values = [0.0], [1.0]
    for code, chance in enumerate(chances):
        expected = min(chance.sum(), len(y) - chance.sum())
        if (count := int(min(BINS, expected // 25))) > 1:
            edges = np.unique(np.quantile(chance, np.linspace(0, 1, count + 1)[1:-1]))
            bins = np.unique(np.searchsorted(edges, chance), return_inverse=True)[1]
            misses, variances = (
                np.bincount(bins, (y == code) - chance),
                np.bincount(bins, chance * (1 - chance)),
            )
            gaps.append(float((abs(misses) / np.maximum(np.bincount(bins), 100)).max()))
            p_values.append(float(stats.chi2.sf((misses**2 / (variances + 1)).sum(), len(misses))))
    return max(gaps), min(min(p_values) * len(chances), 1.0)
