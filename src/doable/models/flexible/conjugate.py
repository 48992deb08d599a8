"""Exact, independent draws for a normal node whose coefficients all have fixed normal priors.

Given the noise's sd the posterior is normal, and that one sd is integrated on a fine grid.
"""

from collections.abc import Callable

import numpy as np

from doable.arrays import Array
from doable.models.dataset import Dataset, Values
from doable.models.families.continuous import Continuous
from doable.models.mechanism import SPREAD_FLOOR, Mechanism

CHUNK = 8192
GRID = 2001


def is_conjugate(mechanism: Mechanism) -> bool:
    fixed = all(term.scale == "fixed" and not term.group and not term.one_sided for term in mechanism.terms)
    return fixed and isinstance(mechanism.family, Continuous)


def rows_used(mechanism: Mechanism, data: Dataset, values: Values) -> Array:
    name = mechanism.family.name
    known = ~np.isnan(sum(values[each] for each in (name, *mechanism.inputs)))
    return np.flatnonzero(data.informative[name] & data.exists(name, values) & known)


def exact_draws(
    mechanism: Mechanism, data: Dataset, values: Values, count: int, rng: np.random.Generator
) -> dict[str, Array]:
    terms, rows = mechanism.terms, rows_used(mechanism, data, values)
    sd = np.concatenate([term.sd for term in terms])
    mean = np.concatenate([np.zeros(len(t.sd)) if t.mean is None else t.mean[:, 0] for t in terms])
    triangle = np.zeros((len(sd) + 1, len(sd) + 1))
    for chunk in np.array_split(rows, 1 + len(rows) // CHUNK):
        inputs = {name: values[name][chunk] for name in mechanism.inputs}
        x = np.hstack([np.broadcast_to(term.columns(inputs), (len(chunk), len(term.sd))) for term in terms])
        block = np.column_stack([x * sd, values[mechanism.family.name][chunk] - x @ mean])
        triangle = np.linalg.qr(np.vstack([triangle, block]), mode="r")
    left, sizes, directions = np.linalg.svd(triangle[:-1, :-1])
    along, unexplained = triangle[:-1, -1] @ left, triangle[-1, -1] ** 2
    (median,), (log_sd,) = mechanism.spread_prior

    def noise(log_ratio: Array) -> Array:
        return np.asarray(median * (SPREAD_FLOOR + np.exp(log_ratio[:, None]))) ** 2

    def log_density(log_ratio: Array) -> Array:
        variance = noise(log_ratio)
        inside = (np.log1p(sizes**2 / variance) + along**2 / (sizes**2 + variance)).sum(axis=1)
        outside = (len(rows) * np.log(variance) + unexplained / variance)[:, 0]
        return np.asarray(-(inside + outside + (log_ratio / log_sd) ** 2) / 2)

    log_ratio = _from_grid(log_density, count, rng)
    variance = noise(log_ratio)
    total = sizes**2 + variance
    white = sizes * along / total + np.sqrt(variance / total) * rng.standard_normal(total.shape)
    parts = np.hsplit(mean + sd * (white @ directions), np.cumsum([len(term.sd) for term in terms[:-1]]))
    draws = {mechanism.coefficients_name(t): p[:, None, :, None] for t, p in zip(terms, parts, strict=True)}
    return draws | {mechanism.spread_name: median * np.exp(log_ratio)[:, None]}


def _from_grid(log_density: Callable[[Array], Array], count: int, rng: np.random.Generator) -> Array:
    """A coarse grid finds where the mass is, and a fine one spans it."""
    coarse, step = np.linspace(-30, 30, GRID, retstep=True)
    heights = log_density(coarse)
    massive = coarse[heights > heights.max() - 30]
    fine, step = np.linspace(massive[0] - step, massive[-1] + step, GRID, retstep=True)
    heights = log_density(fine)
    weights = np.exp(heights - heights.max())
    return np.asarray(rng.choice(fine, count, p=weights / weights.sum()) + step * (rng.random(count) - 0.5))
