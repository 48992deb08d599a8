"""A quick normal approximation to one node's posterior, by penalised Newton steps.

It decides only how fast the sampler runs, never what it converges to.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from doable.arrays import Array
from doable.models.dataset import Dataset, Values
from doable.models.mechanism import Mechanism
from doable.models.sampling import kernels
from doable.models.sampling.problem import Problem

MAX_STEPS = 60


class Factor:
    """A precision matrix as `lower.T @ diag(pivots) @ lower`, eliminated from the last parameter to the
    first. Row j of `lower` then describes parameter j given the earlier ones, with the later ones
    integrated out, and large groups cause no fill."""

    def __init__(self, precision: sparse.csc_array) -> None:
        backwards = sparse.csc_array(precision[::-1, ::-1])
        self._lu: Any = splu(
            backwards, permc_spec="NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )
        self.pivots: Array = self._lu.U.diagonal()[::-1]

    @property
    def lower(self) -> sparse.csr_array:
        return sparse.csr_array(self._lu.L.T)[::-1, ::-1]

    def solve(self, vector: Array) -> Array:
        return np.asarray(self._lu.solve(vector[::-1])[::-1])

    def draw(self, rng: np.random.Generator) -> Array:
        """From the centred normal with this precision."""
        noise = np.sqrt(self.pivots) * rng.standard_normal(len(self.pivots))
        return self.solve((self._lu.L @ noise[::-1])[::-1])


@dataclass(frozen=True)
class Pilot:
    theta: Array
    scales: Array

    @classmethod
    def start(cls, problem: Problem) -> Self:
        """Start at the prior, with each signed scale pointing the way that the data does."""
        priors = problem.priors
        scales = priors.scale_sd / 2
        sizes, theta = priors.sizes(scales), np.zeros(len(priors.sd))
        if priors.signed.any():
            step = _factor(problem, theta, sizes**-2).solve(problem.evaluate(theta)[1])
            rising = np.bincount(priors.scale + 1, step)[1:] >= 0
            scales = np.where(priors.signed & ~rising, -scales, scales)
        return cls(np.where(priors.one_sided, priors.sizes(scales) / 2, 0.0), scales)


@dataclass(frozen=True)
class Approximation:
    """The normal approximation at a pilot. A one-sided parameter has a log barrier at 0."""

    problem: Problem
    pilot: Pilot
    factor: Factor
    prior_precision: Array
    step: Array
    """From the pilot to the approximation's mean."""
    tilt: Array

    @classmethod
    def at(cls, problem: Problem, pilot: Pilot) -> Self:
        theta, sizes = pilot.theta, problem.priors.sizes(pilot.scales)
        barrier = np.divide(1, theta, out=np.zeros_like(theta), where=problem.priors.one_sided)
        precision = sizes**-2 + barrier**2
        factor, gradient = _factor(problem, theta, precision), problem.evaluate(theta)[1]
        tilt = _spread_tilt(problem, theta, factor, gradient)
        return cls(
            problem,
            pilot,
            factor,
            precision,
            factor.solve(gradient + tilt - theta / sizes**2 + barrier),
            tilt,
        )

    @property
    def evidence(self) -> Array:
        """What the data and the later parameters add to each one's own prior precision."""
        return np.asarray(np.maximum(self.factor.pivots - self.prior_precision, 0))

    @property
    def freedom(self) -> Array:
        """How many of each scale's parameters the data determines."""
        priors = self.problem.priors
        return np.bincount(
            priors.scale + 1, np.where(priors.one_sided, 1, self.evidence / self.factor.pivots)
        )[1:]

    @property
    def log_marginal_likelihood(self) -> float:
        priors, scales = self.problem.priors, self.pilot.scales
        volume = -np.log(self.factor.pivots * priors.sizes(scales) ** 2).sum() / 2
        return self._height(self.pilot.theta, 0) + float(
            volume + (np.log(abs(scales)) - (scales / priors.scale_sd) ** 2 / 2).sum()
        )

    def _height(self, theta: Array, tilted: float = 1) -> float:
        e = theta / self.problem.priors.sizes(self.pilot.scales)
        barrier = np.log(e[self.problem.priors.one_sided]).sum()
        return float(self.problem.evaluate(theta)[0] - e @ e / 2 + barrier + tilted * self.tilt @ theta)

    def improved(self) -> Pilot:
        """A damped Newton step, then a fixed-point step of each scale towards its marginal mode."""
        priors, theta, scales = self.problem.priors, self.pilot.theta, self.pilot.scales
        height = self._height(theta)
        trials = (theta + self.step / 2**halvings for halvings in range(30))
        with np.errstate(all="ignore"):
            theta = next((trial for trial in trials if height <= self._height(trial) < np.inf), theta)
        squares = np.bincount(priors.scale + 1, (theta / priors.sizes(scales)) ** 2)[1:]
        growth = np.sqrt((squares + 1) / (self.freedom + (scales / priors.scale_sd) ** 2))
        return Pilot(theta, scales * np.clip(growth, 1 / 3, 3))


def approximate(problem: Problem, start: Pilot | None = None, steps: int = MAX_STEPS) -> Approximation:
    current = Approximation.at(problem, start or Pilot.start(problem))
    for _ in range(steps):
        before = current.pilot
        current = Approximation.at(problem, current.improved())
        moved = np.abs(current.pilot.theta - before.theta) * np.sqrt(current.factor.pivots)
        rescaled = np.abs(np.log(current.pilot.scales / before.scales)) * np.sqrt(current.freedom + 1)
        if moved.max() < 0.2 and rescaled.max(initial=0) < 0.05:
            break
    return current


def best_law(mechanism: Mechanism, data: Dataset, values: Values) -> Approximation:
    """The approximation under whichever of the family's noise laws the data favours."""
    problems = [
        Problem.of(replace(mechanism, family=family), data, values) for family in mechanism.family.candidates
    ]

    def merit(approximation: Approximation) -> tuple[bool, float]:
        problem = approximation.problem
        eta, _ = kernels.predict(problem.design, approximation.pilot.theta)
        return problem.mechanism.family.is_trusted(
            problem.y, eta, problem.weights
        ), approximation.log_marginal_likelihood

    return max(map(approximate, problems), key=merit)


def _factor(problem: Problem, theta: Array, prior_precision: Array) -> Factor:
    curvature, prior = problem.curvature(theta), sparse.diags_array(prior_precision)
    factor = Factor(curvature + prior)
    if (factor.pivots > 0).all():
        return factor
    # Far from the mode a spread can bend the wrong way. Move it apart from the coefficients there.
    is_spread = np.arange(len(theta)) < problem.spread_count
    keep = sparse.diags_array(~is_spread * 1.0)
    return Factor(
        keep @ curvature @ keep + sparse.diags_array(abs(curvature.diagonal()) * (is_spread + 1e-6)) + prior
    )


def _spread_tilt(problem: Problem, theta: Array, factor: Factor, gradient: Array) -> Array:
    """At the joint mode, many small groups would soak up the noise and collapse its spread. This is the
    change in the spreads' gradient when the coefficients are as uncertain as they really are."""
    is_spread = np.arange(len(theta)) < problem.spread_count
    if not is_spread.any() or not problem.design.slots.size:
        return np.zeros_like(theta)
    nudge = 0.1 * factor.draw(np.random.default_rng(0)) * ~is_spread
    average = (problem.evaluate(theta + nudge)[1] + problem.evaluate(theta - nudge)[1]) / 2
    return np.asarray((average - gradient) * is_spread / 0.1**2)
