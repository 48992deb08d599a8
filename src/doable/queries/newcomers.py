"""A group that the data does not hold: one fresh member of the population for each posterior draw."""

from collections import ChainMap

import numpy as np

from doable.arrays import Array
from doable.models.dataset import Values
from doable.models.fit import Fit
from doable.models.mechanism import Draws
from doable.queries.population import Population


def with_new_groups(fit: Fit, population: Population, seed: int) -> tuple[Draws, Values]:
    """Draws in which each new group's effects come from their prior, and for each draw a donor group.

    The donor lends the newcomer its means of the parents, which are part of what sets groups apart.
    """
    new = [name for name in population.new if name in fit.data.values]
    if not new:
        return fit.draws, {}
    rng, values = np.random.default_rng([seed, 1]), population.table()
    rows = np.flatnonzero(population.rows(values))
    _, place, sizes = np.unique(values[new[0]][rows], return_inverse=True, return_counts=True)
    donors = rng.choice(
        rows, fit.count, p=1 / sizes[place] / len(sizes)
    )  # every group alike, whatever its size
    fresh: dict[str, Array] = {}
    for mechanism in fit.mechanisms.values():
        for term in (term for term in mechanism.terms if term.group in new):
            name, scale = mechanism.coefficients_name(term), fit.draws[mechanism.scale_name(term)]
            shape = fit.draws[name].shape
            effects = (
                rng.standard_normal((fit.count, 1, *shape[2:])) * term.sd[:, None] * scale[:, None, None]
            )
            fresh[name] = np.broadcast_to(effects, shape)
    return ChainMap(fresh, dict(fit.draws)), {name: values[name][donors, None] for name in new}
