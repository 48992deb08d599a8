"""Score tests: would some further columns improve a node's regression? One pilot fit serves them all.

The variance allows for everything that the regression estimates, group effects included. Each test takes
the more cautious of the model's own variance and a sandwich one, which does not trust the family.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from doable.arrays import Array
from doable.models.sampling import kernels
from doable.models.sampling.pilot import Approximation
from doable.models.sampling.problem import STEP


@dataclass(frozen=True)
class ScoreTests:
    fit: Approximation

    @cached_property
    def _at_mode(self) -> tuple[Array, Array, Array, Array]:
        eta, spread = kernels.predict(self.fit.problem.design, self.fit.pilot.theta)
        return eta, spread, *self.fit.problem.likelihood(eta, spread)[1:]

    def _direction(self, shift: Array) -> tuple[float, Array, Array, Array, Array]:
        """For one way of shifting `eta`: its score, its curvature by row and against the parameters, the
        parameters' best imitation of it, and each row's score for what they cannot imitate."""
        problem, theta = self.fit.problem, self.fit.pilot.theta
        eta, spread, by_eta, by_spread = self._at_mode
        step = STEP * problem.mechanism.family.unit
        _, eta_after, spread_after = problem.likelihood(eta + step * shift, spread)
        bend = (by_eta - eta_after) / step
        cross = kernels.pull_back(problem.design, theta, bend, (by_spread - spread_after) / step)
        imitation = self.fit.factor.solve(cross)
        rest = shift - (kernels.predict(problem.design, imitation)[0] - problem.design.offset)
        return (
            float((shift * by_eta).sum() - cross @ self.fit.step),
            bend.ravel(),
            cross,
            imitation,
            (rest * by_eta).sum(axis=0),
        )

    def of_columns(self, columns: Array) -> float | None:
        """The p-value, or None if the regression already accounts for these columns."""
        shifts = [
            np.outer(predictor, column) for column in columns.T for predictor in np.eye(len(self._at_mode[0]))
        ]
        score, bend, cross, imitation, by_row = (
            np.array(part) for part in zip(*map(self._direction, shifts), strict=True)
        )
        whole = np.reshape(shifts, bend.shape) @ bend.T
        variances, axes = np.linalg.eigh((whole + whole.T) / 2 - cross @ imitation.T)
        free = variances > 1e-3 * abs(whole).max()
        if not free.any():
            return None
        axes, along = axes[:, free], score @ axes[:, free]
        sandwich = axes.T @ (by_row @ by_row.T + (imitation * self.fit.prior_precision) @ imitation.T) @ axes
        statistic = min(along @ (along / variances[free]), along @ np.linalg.pinv(sandwich) @ along)
        return float(stats.chi2.sf(statistic, free.sum()))

    def of_group(self, codes: Array) -> float | None:
        """Whether rows of one group miss in the same direction, by the usual test of a variance component."""
        p_values = []
        for scores in self._at_mode[2]:
            sums, squares, fourths = (np.bincount(codes, scores**power) for power in (1, 2, 4))
            variance = 2 * (squares**2 - fourths).sum()
            if variance > 0:
                freedom = variance**3 / (8 * (squares**3).sum()) ** 2 * 8  # matches the statistic's skewness
                statistic = (sums**2 - squares).sum() / np.sqrt(variance)
                p_values.append(stats.chi2.sf(freedom + statistic * np.sqrt(2 * freedom), freedom))
        return min(float(min(p_values)) * len(p_values), 1.0) if p_values else None
