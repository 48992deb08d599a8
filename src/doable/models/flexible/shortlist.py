"""Ranks thousands of candidates against one model, so that only the best need a place in the Gram matrix."""

from collections.abc import Iterable

import numpy as np

from doable.arrays import Array
from doable.models.flexible.urns import Urns, chances

OWN_USE = 3.0
"""Roughly what a product's own use adds to the log of its prior chance."""


def log_odds(
    chunks: Iterable[tuple[Array, Array]], variances: Array, fixed: int, urns: Urns, variance: float
) -> Array:
    """Roughly, each candidate's odds of joining the model, or of replacing one of its products.

    The whitened `chunks` hold first the model's columns, which have these prior `variances` and of which
    the first are `fixed`, then the candidates, which would have that `variance`. Single precision will do.
    """
    size, count = len(variances), fixed + len(urns.factors)
    cross, pull, squares = np.zeros((size, count)), np.zeros(count), np.zeros(count)
    for columns, response in chunks:
        cross += columns[:size] @ columns.T
        pull += columns @ response
        squares += np.einsum("ij,ij->i", columns, columns)
    covariance = np.linalg.inv(cross[:, :size] + np.diag(1 / variances + 2e-6 * squares[:size]))
    mean, shadows = covariance @ pull[:size], covariance @ cross[:, size:]
    pull = pull[size:] - mean @ cross[:, size:]
    left = np.maximum(squares[size:] - (shadows * cross[:, size:]).sum(axis=0), 1e-5 * squares[size:])

    prior = np.empty(count - fixed)
    chances(urns, prior)
    own_prior, prior = np.split(np.log(prior), [size - fixed])

    def evidence(pull: Array, left: Array) -> Array:
        return np.asarray(pull**2 / (left + 1 / variance) - np.log1p(left * variance)) / 2

    precision = 1 / np.abs(np.diag(covariance))[fixed:, None]
    freed, shadows = mean[fixed:, None] * precision, shadows[fixed:]
    lost = np.maximum(evidence(freed, precision) + own_prior[:, None] - OWN_USE, 0)
    swaps = evidence(pull + shadows * freed, left + shadows**2 * precision) - lost
    return np.asarray(np.vstack([evidence(pull, left), swaps]).max(axis=0) + prior)
