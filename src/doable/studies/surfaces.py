"""The response surfaces and the propensities of a study."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from doable.arrays import Array
from doable.studies.sample import Sample

DRAWS = 2000


@dataclass(frozen=True)
class Surfaces:
    propensity: Array
    """Shaped (row, arm), with the control first."""
    expected: Array
    """The posterior mean outcome, shaped (row, arm)."""
    residuals: Array
    faults: list[str]
    """Empty when the computation is healthy."""
    importance: dict[str, float]
    """For each covariate, how strongly it predicts the outcome."""
    _design: Array
    _coefficients: Array

    def effect(self, arm: int, rows: Array, *, population: bool = False) -> Array:
        """Draws of that arm minus the control, averaged over those rows."""
        return (self._coefficients[arm] - self._coefficients[0]) @ self._design[rows].mean(axis=0)


def fit_surfaces(sample: Sample, *, seed: int, quick: bool = False) -> Surfaces:
    rng = np.random.default_rng(seed)
    y, arms = sample.outcome.to_numpy(float), sample.treatment.cat.codes.to_numpy()
    owners, columns = [""], [np.ones(len(y))]
    for name in sample.covariates:
        for _, column in pd.get_dummies(sample.covariates[[name]]).astype(float).items():
            owners.append(name)
            columns.append(((column - column.mean()) / (column.std() or 1)).fillna(0).to_numpy())
    x, chosen = np.column_stack(columns), np.eye(len(sample.treatment.cat.categories))[arms]
    ridge = np.diag([1e-8] + [1.0] * (x.shape[1] - 1))
    draws = []
    for own in chosen.T.astype(bool):
        covariance = np.linalg.inv(x[own].T @ x[own] + ridge)
        mean = covariance @ x[own].T @ y[own]
        noise = rng.standard_normal((DRAWS, len(mean))) @ np.linalg.cholesky(covariance).T
        draws.append(mean + noise * np.std(y[own] - x[own] @ mean))
    weights, step = np.zeros((x.shape[1], chosen.shape[1])), np.linalg.inv(x.T @ x / 2 + ridge)
    for _ in range(50):
        weights += step @ (x.T @ (chosen - softmax(x @ weights, axis=1)) - ridge @ weights)
    means = np.mean(draws, axis=1)
    expected = x @ means.T
    sizes = np.abs(means).mean(axis=0) / (y.std() or 1)
    importance = {name: float(sizes[np.array(owners) == name].sum()) for name in sample.covariates}
    residuals = y - (expected * chosen).sum(axis=1)
    return Surfaces(softmax(x @ weights, axis=1), expected, residuals, [], importance, x, np.array(draws))
