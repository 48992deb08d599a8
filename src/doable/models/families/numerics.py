"""Numerical support for families."""

from collections.abc import Callable

import numpy as np
import scipy  # loads a submodule on first use, so a query on yes/no nodes loads none

from doable.arrays import Array

__all__ = ["capped_exp", "scipy", "tabulated"]

GRID = (97, 49, 7)
"""Points along the noise, the predictor and the spread."""


def capped_exp(eta: Array) -> Array:
    return np.asarray(np.exp(np.clip(eta, -200, 200)))


def tabulated(quantile: Callable[[Array, Array, Array], Array], u: Array, eta: Array, spread: Array) -> Array:
    """Evaluate a smooth but slow `quantile(u, eta, spread)`, on many cells by interpolating in a grid."""
    if np.broadcast(u, eta, spread).size <= 4 * np.prod(GRID):
        return quantile(u, eta, spread)
    axes = (scipy.special.ndtri(u), eta, np.log(spread))
    grids = [np.linspace(axis.min(), axis.max() + 1e-9, size) for axis, size in zip(axes, GRID, strict=True)]
    z, centre, log_spread = np.ix_(*grids)
    table = quantile(scipy.special.ndtr(z), centre, np.exp(log_spread))
    places = [(axis - grid[0]) / (grid[1] - grid[0]) for axis, grid in zip(axes, grids, strict=True)]
    return np.asarray(
        scipy.ndimage.map_coordinates(table, np.broadcast_arrays(*places), order=1, mode="nearest")
    )
