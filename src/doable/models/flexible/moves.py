"""A Markov chain over which products are in the model, with their coefficients integrated out.

It sees the rows only through a Gram matrix. Births, deaths and swaps each weigh every candidate at once.
"""

import math
from typing import NamedTuple

import numpy as np

from doable.arrays import Array
from doable.models.flexible.kernels import compiled
from doable.models.flexible.urns import Urns, chances, use

MOST_PRODUCTS = 250
GROWTH = 0.4
"""The prior odds of one more product."""


class State(NamedTuple):
    # For each product in the model
    chosen: Array
    widths: Array
    """Which of the prior variances its coefficient has."""
    mean: Array
    covariance: Array
    shadows: Array
    """(product, candidate): each candidate's regression on the model."""
    # For each candidate, given the model
    pull: Array
    """Its product with the residuals."""
    left: Array
    """Its squared length outside the model."""


@compiled
def walk(
    gram: Array, pull: Array, urns: Urns, variances: Array, start: Array, heats: Array, steps: int, seed: int
) -> Array:
    """For each heat, take that many steps and record the model. Heat 1 is the posterior.

    A model has a number for each candidate: 0 if it is out, or else 1 + the place of its prior variance.
    """
    np.random.seed(seed)
    most = min(MOST_PRODUCTS, len(pull))
    state = State(
        np.zeros(most, np.int64),
        np.zeros(most, np.int64),
        np.zeros(most),
        np.zeros((most, most)),
        np.zeros((most, len(pull))),
        pull.copy(),
        np.diag(gram).copy(),
    )
    size, width_uses = 0, np.ones(len(variances))
    for k in range(len(start)):
        if start[k]:
            size = _add(state, size, gram, k, start[k] - 1, variances)
            use(urns, k, 1)
            width_uses[start[k] - 1] += 1
    models, weights = np.zeros((len(heats), len(pull)), np.int8), np.empty(len(pull))
    for record, heat in enumerate(heats):
        for _ in range(steps):
            birth = np.random.random() < 0.5
            if size == (most if birth else 0):
                continue
            place = -1 if birth else np.random.randint(size)
            if birth:
                width = _pick(width_uses)
            else:
                use(urns, state.chosen[place], -1)
                width_uses[state.widths[place]] -= 1
                width = _pick(width_uses * _evidence_for_widths(state, place, variances, heat))
            log_odds = _weigh(state, size, place, urns, variances[width], heat, weights)
            accepted = math.log(np.random.random()) < (log_odds if birth else -log_odds)
            if accepted and not birth:
                size = _remove(state, size, place)
            elif accepted or not birth:
                k = _pick(weights)
                if birth or k != state.chosen[place] or width != state.widths[place]:
                    size = size if birth else _remove(state, size, place)
                    size = _add(state, size, gram, k, width, variances)
                use(urns, k, 1)
                width_uses[width] += 1
        for place in range(size):
            models[record, state.chosen[place]] = state.widths[place] + 1
    for place in range(size):
        use(urns, state.chosen[place], -1)
    return models


@compiled
def _pick(weights: Array) -> int:
    rest = np.random.random() * weights.sum()
    for k in range(len(weights)):
        rest -= weights[k]
        if rest < 0:
            return k
    return int(weights.argmax())


@compiled
def _evidence_for_widths(state: State, place: int, variances: Array, heat: float) -> Array:
    precision = 1 / state.covariance[place, place]
    left = max(precision - 1 / variances[state.widths[place]], 0.0)
    gains = (state.mean[place] * precision) ** 2 / (left + 1 / variances) / (2 * heat)
    return np.asarray(np.exp(gains - gains.max()) / np.sqrt(1 + left * variances))


@compiled
def _weigh(
    state: State, size: int, place: int, urns: Urns, variance: float, heat: float, out: Array
) -> float:
    """Fill `out` with each candidate's weight as an addition to the model without the product at `place`
    (-1 for none). Returns the log odds of adding any."""
    chances(urns, out)
    for other in range(size):
        if other != place:
            out[state.chosen[other]] = 0
    precision = 1 / state.covariance[place, place] if place >= 0 else 0.0
    shadow, freed = state.shadows[place], state.mean[place] * precision
    gains = np.empty(len(out))
    for k in range(len(out)):
        inverse = 1 / (max(state.left[k] + shadow[k] ** 2 * precision, 0.0) + 1 / variance)
        gains[k] = (state.pull[k] + shadow[k] * freed) ** 2 * inverse / (2 * heat) * (out[k] > 0)
        out[k] *= math.sqrt(inverse / variance)
    best = gains.max()
    for k in range(len(out)):
        out[k] *= math.exp(gains[k] - best) if gains[k] > best - 35 else 0.0
    return float(best + math.log(GROWTH * out.sum()))


@compiled
def _add(state: State, size: int, gram: Array, k: int, width: int, variances: Array) -> int:
    shadow, outside = state.shadows[:size, k].copy(), gram[k].copy()
    for place in range(size):
        _subtract(outside, shadow[place], gram[state.chosen[place]])
    variance = 1 / (max(state.left[k], 0.0) + 1 / variances[width])
    mean = state.pull[k] * variance
    for place in range(size):
        _subtract(state.shadows[place], shadow[place] * variance, outside)
        _subtract(state.covariance[place], -shadow[place] * variance, shadow)
        state.covariance[place, size] = state.covariance[size, place] = -shadow[place] * variance
    _subtract(state.mean, mean, shadow)
    for other in range(len(outside)):
        state.shadows[size, other] = outside[other] * variance
        state.pull[other] -= outside[other] * mean
        state.left[other] -= outside[other] ** 2 * variance
    state.chosen[size], state.widths[size], state.mean[size] = k, width, mean
    state.covariance[size, size] = variance
    return size + 1


@compiled
def _remove(state: State, size: int, place: int) -> int:
    shadow, covariance = state.shadows[place].copy(), state.covariance[place, :size].copy()
    precision, mean = 1 / covariance[place], state.mean[place]
    for other in range(size):
        _subtract(state.shadows[other], covariance[other] * precision, shadow)
        _subtract(state.covariance[other], covariance[other] * precision, covariance)
    _subtract(state.mean, mean * precision, covariance)
    last = size - 1
    for k in range(len(shadow)):
        state.pull[k] += shadow[k] * mean * precision
        state.left[k] += shadow[k] ** 2 * precision
        state.shadows[place, k] = state.shadows[last, k]
    state.chosen[place], state.widths[place] = state.chosen[last], state.widths[last]
    state.mean[place] = state.mean[last]
    for other in range(last):
        state.covariance[place, other] = state.covariance[other, place] = state.covariance[last, other]
    state.covariance[place, place] = state.covariance[last, last]
    return last


@compiled
def _subtract(target: Array, times: float, values: Array) -> None:
    for i in range(len(values)):
        target[i] -= times * values[i]
