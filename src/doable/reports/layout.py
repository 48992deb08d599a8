"""Places a graph in columns, causes to the left, with few crossings and no link through a node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import combinations, pairwise

import numpy as np
from scipy.optimize import isotonic_regression

SWEEPS = 12
NODE_GAP, LANE = 14, 9

type Stop = tuple[str, int]
"""A node in its own column, or in a later one the lane that its long links share."""


@dataclass(frozen=True)
class Layout:
    columns: dict[str, int]
    y: dict[Stop, float]
    height: float

    def route(self, cause: str, node: str) -> list[Stop]:
        """The stops before the link reaches its node."""
        return [(cause, column) for column in range(self.columns[cause], self.columns[node])]


def arrange(causes: Mapping[str, Sequence[str]], heights: Mapping[str, float]) -> Layout:
    columns = _columns(causes)
    routes = [
        [*Layout(columns, {}, 0).route(cause, node), (node, columns[node])]
        for node in causes
        for cause in causes[node]
    ]
    steps = list(dict.fromkeys(step for route in routes for step in pairwise(route)))
    stops = list(dict.fromkeys([*columns.items(), *(stop for step in steps for stop in step)]))
    sizes = {stop: heights[stop[0]] + NODE_GAP if columns[stop[0]] == stop[1] else LANE for stop in stops}
    layers = [[stop for stop in stops if stop[1] == column] for column in range(max(columns.values()) + 1)]
    y = _spaced(_untangled(layers, steps), steps, sizes)
    top = min(y[stop] - sizes[stop] / 2 for stop in stops)
    height = max(y[stop] + sizes[stop] / 2 for stop in stops) - top
    return Layout(columns, {stop: y[stop] - top for stop in stops}, height)


def _columns(causes: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """As early as its causes allow, and then later wherever that shortens more links than it stretches."""
    order, columns = list(TopologicalSorter(causes).static_order()), dict[str, int]()
    for name in order:
        columns[name] = 1 + max((columns[cause] for cause in causes[name]), default=-1)
    for name in reversed(order):
        children = [child for child in causes if name in causes[child]]
        if len(children) > len(causes[name]):
            columns[name] = min(columns[child] for child in children) - 1
    return {name: columns[name] for name in causes}


def _neighbours(steps: Sequence[tuple[Stop, Stop]]) -> dict[Stop, list[Stop]]:
    found: dict[Stop, list[Stop]] = {}
    for left, right in steps:
        found.setdefault(left, []).append(right)
        found.setdefault(right, []).append(left)
    return found


def _untangled(layers: list[list[Stop]], steps: Sequence[tuple[Stop, Stop]]) -> list[list[Stop]]:
    """Sweeps to and fro, sorting each column by where its neighbours in the one before stand."""
    neighbours = _neighbours(steps)
    between = [[step for step in steps if step[0][1] == column] for column in range(len(layers))]
    rank = {stop: (place + 0.5) / len(layer) for layer in layers for place, stop in enumerate(layer)}
    tried = []
    for sweep in range(SWEEPS):
        way = -1 if sweep % 2 else 1
        for layer in layers[::way]:
            pulls = {
                stop: [rank[other] for other in neighbours.get(stop, ()) if other[1] == stop[1] - way]
                for stop in layer
            }
            wanted = {stop: sum(own) / len(own) if own else rank[stop] for stop, own in pulls.items()}
            layer.sort(key=wanted.__getitem__)
            rank |= {stop: (place + 0.5) / len(layer) for place, stop in enumerate(layer)}
        crossings = sum(
            (rank[a] - rank[c]) * (rank[b] - rank[d]) < 0
            for links in between
            for (a, b), (c, d) in combinations(links, 2)
        )
        tried.append((crossings, [list(layer) for layer in layers]))
    return min(tried)[1]


def _spaced(
    layers: list[list[Stop]], steps: Sequence[tuple[Stop, Stop]], sizes: Mapping[Stop, float]
) -> dict[Stop, float]:
    """Each stop as near its neighbours as the order allows. With the column's stacked heights taken off,
    that is an isotonic regression."""
    neighbours, y, stacks = _neighbours(steps), dict[Stop, float](), []
    for layer in layers:
        own = np.array([sizes[stop] for stop in layer])
        stacks.append(own.cumsum() - own / 2 - own.sum() / 2)
        y |= dict(zip(layer, stacks[-1], strict=True))
    leeway = max(stack[-1] for stack in stacks if len(stack)) * 1.1
    for _ in range(SWEEPS):
        for layer, stack in zip(layers, stacks, strict=True):
            if layer:
                wanted = np.array([np.mean([y[n] for n in neighbours.get(stop, [stop])]) for stop in layer])
                shifts = isotonic_regression(wanted - stack).x.clip(-leeway - stack[0], leeway - stack[-1])
                y |= dict(zip(layer, shifts + stack, strict=True))
    return y
