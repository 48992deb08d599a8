"""A table drawn from any graph, with moderate random parameters. A node's `priors` can pin them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from doable.arrays import Array
from doable.graph.schema import Graph
from doable.models.dataset import Dataset
from doable.models.families import family_of
from doable.models.families.base import TINY
from doable.models.families.levelled import Levelled
from doable.models.fit import Fit
from doable.models.mechanism import Mechanism
from doable.models.priors import prior_draws

WIDTH = 0.3
"""The share of the priors' width that parameters are drawn from."""
ROWS_PER_GROUP = 25
COPIES = 100
"""The true parameters are repeated as draws, each of which gets its own noise when a truth is computed."""


def simulate_table(
    graph: Graph, rows: int, rng: np.random.Generator, groups: int | None = None
) -> tuple[pd.DataFrame, Fit]:
    """The table, and the true model as a fit in which hidden nodes are measured."""
    nodes = {
        name: node.model_copy(update={"type": "continuous"}) if node.is_hidden else node
        for name, node in graph.nodes.items()
    }
    whole = Graph(nodes=nodes, utility=graph.utility)
    data, mechanisms, draws = Dataset(whole, whole, {}, {}, {}, rows, {}), {}, dict[str, Array]()
    for name in whole.order:
        node = nodes[name]
        if node.is_group:
            labels, codes = _group(name, [data.values[outer] for outer in node.parents], rows, groups, rng)
            data = replace(data, groups=data.groups | {name: labels}, values=data.values | {name: codes})
            continue
        family = family_of(name, node.type).example(name, node)
        data = replace(
            data, families=data.families | {name: family}, values=data.values | {name: np.zeros(rows)}
        )
        mechanisms[name] = Mechanism.build(name, data)
        draws |= prior_draws(mechanisms[name], data.groups, 1, rng, WIDTH)
        noise = rng.uniform(TINY, 1 - TINY, (family.noise_size, 1, rows))
        values = family.draw(noise, *mechanisms[name].predict(data.values, draws))[0] * data.exists(
            name, data.values
        )
        data = replace(data, values=data.values | {name: values})
    copies = {name: np.broadcast_to(value, (COPIES, *value.shape[1:])) for name, value in draws.items()}
    return pd.DataFrame(_columns(graph, data, rng)), Fit(data, mechanisms, {}, copies, COPIES)


def _group(
    name: str, outer: list[Array], rows: int, count: int | None, rng: np.random.Generator
) -> tuple[tuple[str, ...], Array]:
    codes = rng.integers(3 if outer else count or max(rows // ROWS_PER_GROUP, 2), size=rows)
    distinct, codes = np.unique(np.column_stack([*outer, codes]), axis=0, return_inverse=True)
    return tuple(f"{name}_{number + 1}" for number in range(len(distinct))), codes.astype(float)


def _columns(graph: Graph, data: Dataset, rng: np.random.Generator) -> dict[str, pd.Series]:
    columns: dict[str, pd.Series] = {}
    for name, node in graph.nodes.items():
        if node.is_hidden:
            continue
        values, family = data.values[name], data.families.get(name)
        if node.censored:
            last_seen = rng.exponential(4 * values[values > 0].mean() if values.any() else 1, len(values))
            columns[node.censored], values = pd.Series(values > last_seen), np.minimum(values, last_seen)
        if family is None or isinstance(family, Levelled):
            column = pd.Series(
                np.take(family.levels if family else data.groups[name], values.astype(int)), dtype="str"
            )
        else:
            column = pd.Series(values, dtype="Int64" if family.discrete else float)
        columns[node.source or name] = (
            column if family is None or family.amount else column.where(data.exists(name, data.values))
        )
    return columns
