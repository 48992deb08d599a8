"""Shares a failure among the nodes, by Shapley values over their noise.

A node answers only for what it added to its parents: its own noise, or its value if it is a root or a
group. Starting from a baseline, the nodes take their factual noise one by one in a random order, and each
is charged the change in the chance of failing.
"""

import numpy as np

from doable.arrays import Array
from doable.models.dataset import Values
from doable.queries.hindsight.worlds import Equations, World
from doable.queries.statements import Outcome


def shapley(
    equations: Equations, want: Outcome, baseline: World, factual: World, units: int, rng: np.random.Generator
) -> tuple[Values, Array, Array]:
    """Each upstream node's part, then the chance of failing with none and with all of them. Shaped (draw,
    unit)."""
    upstream = equations.fit.graph.ancestors([want.name])
    players = [name for name in equations.plan.inputs if name in upstream]
    shape, stages = (equations.count, units), len(players) + 1
    turns = rng.permuted(np.broadcast_to(np.arange(len(players)), (*shape, len(players))), axis=-1)

    def staged(name: str, before: Array, after: Array) -> Array:
        joined = turns[:, None, :, players.index(name)] < np.arange(stages)[:, None]
        mixed = np.where(joined, np.atleast_2d(after)[..., None, :], np.atleast_2d(before)[..., None, :])
        return mixed.reshape(*mixed.shape[:-2], stages * units)

    values: Values = {}
    for name in players:
        if name in equations.mechanisms:
            eta, spread, exists = equations.law(name, values)
            noise = staged(name, baseline.noise[name], factual.noise[name])
            values[name] = equations.mechanisms[name].family.draw(noise, eta, spread) * exists
        else:
            values[name] = staged(name, baseline.values[name], factual.values[name])
    failing = np.broadcast_to(
        1 - want.expected(*equations.law(want.name, values)), (shape[0], stages * units)
    ).reshape(shape[0], stages, units)
    gains = np.diff(failing, axis=1)
    parts = {
        name: np.take_along_axis(gains, turns[:, None, :, i], axis=1)[:, 0] for i, name in enumerate(players)
    }
    return parts, failing[:, 0], failing[:, -1]


def ordinary(equations: Equations, units: int, rng: np.random.Generator) -> World:
    """Units like any other: roots and groups from random rows, and fresh noise."""
    data = equations.fit.data
    table, rows = data.completed(0), rng.integers(data.length, size=(equations.count, units))
    return World(
        {name: np.nan_to_num(table[name][rows]) for name in equations.sources},
        equations.fresh_noise(units, rng),
        {},
    )
