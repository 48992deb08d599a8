"""Draws from a mechanism's prior."""

from collections.abc import Mapping

import numpy as np

from doable.arrays import Array
from doable.models.mechanism import Mechanism


def prior_draws(
    mechanism: Mechanism,
    groups: Mapping[str, tuple[str, ...]],
    count: int,
    rng: np.random.Generator,
    width: float = 1.0,
) -> dict[str, Array]:
    """`width` narrows the prior about its centre."""
    shapes = {
        name: (count, *(len(labels) for _, labels in axes)) for name, axes in mechanism.parameters(groups)
    }
    draws = {}
    for term in mechanism.terms:
        name, size = mechanism.coefficients_name(term), width * term.sd[:, None]
        if term.scale != "fixed":
            scale = width * term.scale_sd * rng.standard_normal(shapes[mechanism.scale_name(term)])
            scale = draws[mechanism.scale_name(term)] = scale if term.scale == "signed" else abs(scale)
            size = term.sd[:, None] * scale[:, None, None]
        e = rng.standard_normal(shapes[name])
        draws[name] = abs(e) if term.one_sided else size * e + (0 if term.mean is None else term.mean)
    if mechanism.family.spreads:
        draws[mechanism.spread_name] = rng.lognormal(
            np.log(mechanism.spread_prior[0]),
            width**2 * mechanism.spread_prior[1],
            shapes[mechanism.spread_name],
        )
    return draws
