"""The loops that run at every leapfrog step, compiled by Numba. `whitening.py` explains the mathematics."""

import math
from collections.abc import Callable
from typing import NamedTuple, cast

import numba
import numpy as np

from doable.arrays import Array
from doable.models.mechanism import SPREAD_FLOOR


def compiled[F: Callable[..., object]](function: F) -> F:
    return cast(
        F, numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp"})(function)
    )


class Design(NamedTuple):
    dense: Array
    """(column, row), for the terms outside groups."""
    slots: Array
    """(row, slot): which grouped coefficients a row touches."""
    loads: Array
    """(row, slot): what it multiplies them by."""
    offset: Array
    """(predictor, row): what the prior means contribute."""
    spread_median: Array


class Whitening(NamedTuple):
    # The strictly lower triangle that couples each parameter to earlier ones: its columns outside groups,
    # then the others in compressed rows
    leading: Array
    starts: Array
    earlier: Array
    coupling: Array
    # For each parameter
    evidence: Array
    pull: Array
    sd: Array
    scale: Array
    barrier: Array
    # For each scale
    pilot_scale: Array
    stretch: Array
    scale_sd: Array
    signed: Array


@compiled
def predict(design: Design, theta: Array) -> tuple[Array, Array]:
    spreads, (count, length) = len(design.spread_median), design.offset.shape
    grouped = spreads + len(design.dense) * count
    eta = design.offset.copy()
    for k in range(count):
        own = eta[k]
        own += theta[spreads + k : grouped : count].copy() @ design.dense
        for slot in range(design.slots.shape[1]):
            for i in range(length):
                own[i] += design.loads[i, slot] * theta[grouped + design.slots[i, slot] * count + k]
    spread = np.empty(spreads)
    for j in range(spreads):
        spread[j] = design.spread_median[j] * (SPREAD_FLOOR + math.exp(theta[j]))
    return eta, spread


@compiled
def pull_back(design: Design, theta: Array, by_eta: Array, by_spread: Array) -> Array:
    spreads, (count, length) = len(design.spread_median), design.offset.shape
    grouped = spreads + len(design.dense) * count
    gradient = np.zeros(len(theta))
    for j in range(spreads):
        gradient[j] = by_spread[j] * design.spread_median[j] * math.exp(theta[j])
    for k in range(count):
        own = np.ascontiguousarray(by_eta[k])
        gradient[spreads + k : grouped : count] = design.dense @ own
        for slot in range(design.slots.shape[1]):
            for i in range(length):
                gradient[grouped + design.slots[i, slot] * count + k] += design.loads[i, slot] * own[i]
    return gradient


@compiled
def _ramp(x: float) -> tuple[float, float, float]:
    """A smooth `max(x, 0)` that turns a normal into nearly a half-normal, its slope, and its log slope's
    slope."""
    height, slope = math.exp(-x * x / 2) / math.sqrt(2 * math.pi), math.erfc(-x / math.sqrt(2)) / 2
    return x * slope + height, slope, height / slope


@compiled
def _scale(x: float, signed: bool) -> tuple[float, float, float]:
    """A scale as a multiple of the pilot's, with derivatives like `_ramp`'s. Few coefficients leave a scale
    a long upper tail, hence the sinh."""
    inner, slope, bend = (x + 1, 1.0, 0.0) if signed else _ramp(x + RAMP_START)
    inner, slope = SINH_START * inner, SINH_START * slope
    size = math.sinh(SINH_START)
    return math.sinh(inner) / size, math.cosh(inner) * slope / size, math.tanh(inner) * slope + bend


@compiled
def colour(w: Whitening, white: Array) -> tuple[Array, Array, float, Array]:
    """White noise -> the parameters, the scales, the log prior with its Jacobian, and a tape for
    `uncolour`."""
    size, total, product = len(w.sd), 0.0, 1.0
    scales = np.ones(len(w.scale_sd) + 1)  # the last stands for "no scale"
    for b in range(len(w.scale_sd)):
        value, slope, _ = _scale(white[size + b] * w.stretch[b], w.signed[b])
        scales[b] = w.pilot_scale[b] * value
        total += math.log(slope) - 0.5 * (scales[b] / w.scale_sd[b]) ** 2
    theta, tape = np.empty(size), np.empty((size, 6))
    for j in range(size):
        pull = w.pull[j]
        for i in range(min(j, w.leading.shape[1])):
            pull -= w.leading[j, i] * theta[i]
        for at in range(w.starts[j], w.starts[j + 1]):
            pull -= w.coupling[at] * theta[w.earlier[at]]
        s = w.sd[j] * scales[w.scale[j]]
        sd = 1 / math.sqrt(s * s * w.evidence[j] + 1 + w.barrier[j] ** 2)
        centre = (s * pull + 2 * w.barrier[j]) * sd
        value, slope, bend = _ramp(centre + white[j]) if w.barrier[j] else (centre + white[j], 1.0, 0.0)
        e = value * sd
        theta[j] = s * e
        total -= 0.5 * e * e
        product *= sd * slope
        if product < 1e-200:  # one logarithm serves many factors
            total, product = total + math.log(product), 1.0
        tape[j] = e, sd, centre, slope, bend, pull
    return theta, scales, total + math.log(product), tape


@compiled
def uncolour(w: Whitening, white: Array, theta_gradient: Array, scales: Array, tape: Array) -> Array:
    """The gradient in the white noise: `colour` run backwards. It uses up `theta_gradient`."""
    size = len(w.sd)
    gradient, by_scale = np.empty(len(white)), np.zeros(len(scales))
    for j in range(size - 1, -1, -1):
        e, sd, centre, slope, bend, pull = tape[j]
        s = w.sd[j] * scales[w.scale[j]]
        by_e = theta_gradient[j] * s - e
        by_white = gradient[j] = by_e * slope * sd + bend
        by_log_sd = by_e * e + by_white * centre + 1
        by_s = theta_gradient[j] * e + by_white * pull * sd - by_log_sd * s * w.evidence[j] * sd * sd
        by_scale[w.scale[j]] += by_s * w.sd[j]
        by_pull = by_white * s * sd
        for i in range(min(j, w.leading.shape[1])):
            theta_gradient[i] -= by_pull * w.leading[j, i]
        for at in range(w.starts[j], w.starts[j + 1]):
            theta_gradient[w.earlier[at]] -= by_pull * w.coupling[at]
    for b in range(len(w.scale_sd)):
        _, slope, bend = _scale(white[size + b] * w.stretch[b], w.signed[b])
        by_value = (by_scale[b] - scales[b] / w.scale_sd[b] ** 2) * w.pilot_scale[b]
        gradient[size + b] = (by_value * slope + bend) * w.stretch[b]
    return gradient


# Where each map gives 1, so that white noise of 0 is the pilot's scale
RAMP_START = 0.89947
SINH_START = 1.0
