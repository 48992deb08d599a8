"""Numerical support for families."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import scipy  # loads a submodule on first use, so a query on yes/no nodes loads none

from doable.arrays import Array

__all__ = ["capped_exp", "scipy", "tabulated"]

type Quantile = Callable[[Array, Array, Array], Array]

NORMAL_SCORES = np.linspace(-7.2, 7.2, 121)
ETA_STEP, LOG_SPREAD_STEP = 0.125, 0.08
EXACT_UP_TO = 10_000


def capped_exp(eta: Array) -> Array:
    return np.asarray(np.exp(np.clip(eta, -200, 200)))


def tabulated(quantile: Quantile, u: Array, eta: Array, spread: Array) -> Array:
    """Evaluate a smooth but slow `quantile(u, eta, spread)`. On many cells it is interpolated in a
    fixed lattice, which fills in as it is used."""
    cells, places = np.broadcast(u, eta, spread).size, (eta / ETA_STEP, np.log(spread) / LOG_SPREAD_STEP)
    if cells <= EXACT_UP_TO:
        return quantile(u, eta, spread)
    etas, spreads = (range(int(np.floor(place.min())), int(place.max()) + 2) for place in places)
    if len(etas) * len(spreads) > cells // 20:
        return quantile(u, eta, spread)
    table = np.array([[_along_the_noise(quantile, i, j) for j in spreads] for i in etas])
    scores = (scipy.special.ndtri(u) - NORMAL_SCORES[0]) / (NORMAL_SCORES[1] - NORMAL_SCORES[0])
    where = np.broadcast_arrays(places[0] - etas.start, places[1] - spreads.start, scores)
    return np.asarray(scipy.ndimage.map_coordinates(table, where, order=1, mode="nearest"))


@lru_cache(maxsize=50_000)
def _along_the_noise(quantile: Quantile, eta: int, spread: int) -> Array:
    return quantile(
        scipy.special.ndtr(NORMAL_SCORES),
        np.array(eta * ETA_STEP),
        np.exp(np.array(spread * LOG_SPREAD_STEP)),
    )
