"""What the graph says is absent: edges, interactions, and curves where it declares lines."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np
from scipy import stats

from doable.arrays import Array
from doable.checks.scores import ScoreTests
from doable.graph.identify import pillow
from doable.graph.schema import Graph
from doable.models.dataset import Dataset, Values
from doable.models.families.levelled import Levelled
from doable.models.fit import Fit
from doable.models.mechanism import Mechanism
from doable.models.sampling.pilot import approximate
from doable.models.sampling.problem import Problem

COMMON_LEVELS = 8
"""A category is tested by this many of its commonest levels."""
FEWEST_ROWS = 10
MOST_PARENTS_PAIRED = 12


@dataclass(frozen=True)
class Test:
    kind: str
    """`independence`, `interaction` or `shape`."""
    node: str
    others: tuple[str, ...]
    given: tuple[str, ...]
    p_value: float


def structure_tests(fit: Fit) -> Iterator[Test]:
    """Each node should be independent of all that does not follow it, given its parents (or, where nodes
    are hidden, given the least set that stands in for them). Together these imply every other
    independence."""
    data, graph, values = fit.data, fit.graph, fit.data.completed(0)
    for name in data.modelled:
        before = [other for other in data.values if other != name and other not in graph.descendants([name])]
        given = pillow(graph, name, [*before, name])
        mechanism = fit.regression(name, given) or replace(
            Mechanism.regressing(name, given, data), family=fit.mechanisms[name].family
        )
        problem = Problem.of(mechanism, data, values, merge=False)
        tests, rows = ScoreTests(approximate(problem)), problem.rows
        groups = [values[other][rows].astype(int) for other in given if other in data.groups]
        test = partial(_test, tests, graph, groups)
        for other in before:
            if (
                other in given
                or _related_by_definition(data, name, other, given)
                or np.isnan(values[other][rows]).all()
            ):
                continue
            if other in data.groups:
                p_value = tests.of_group(values[other][rows].astype(int))
            else:
                p_value = test([other], _columns(data, other, values[other][rows]))
            if p_value is not None:
                yield Test("independence", name, (other,), given, p_value)
        for kind, parents, columns in _forms(data, name, {n: values[n][rows] for n in mechanism.inputs}):
            if (p_value := test(parents, columns)) is not None:
                yield Test(kind, name, parents, given, p_value)


def _test(
    tests: ScoreTests, graph: Graph, groups: list[Array], nodes: Sequence[str], columns: Array
) -> float | None:
    """Rows are compared within groups. For a history that brings in the group's later outcomes, while the
    plain comparison brings in the group itself. A true finding shows in both."""
    versions = [_within(columns, groups)]
    if groups and any(graph.nodes[node].history for node in nodes):
        versions.append(columns)
    varying = [each[:, each.std(axis=0) > 1e-9] for each in versions]
    p_values = [tests.of_columns(each / each.std(axis=0)) for each in varying if each.size]
    return max((p_value for p_value in p_values if p_value is not None), default=None)


def _related_by_definition(data: Dataset, name: str, other: str, given: Collection[str]) -> bool:
    """A history is computed from its group's past, and a trait describes its group. So those go with each
    other, and with whatever one of them acts on."""
    groups = data.groups.keys() & data.values.keys()

    def of_a_group(node: str) -> bool:
        return data.graph.nodes[node].history or any(data.is_trait(node, group) for group in groups)

    sources = {other, *data.graph.ancestors([other])} & data.values.keys() - {*given}
    return of_a_group(name) and any(map(of_a_group, sources))


def _forms(data: Dataset, name: str, values: Values) -> Iterator[tuple[str, tuple[str, ...], Array]]:
    node = data.graph.nodes[name]
    parents = [parent for parent in node.parents if parent in values and parent in data.families]
    for parent in parents:
        if node.shapes.get(parent, "smooth") != "smooth":
            yield "shape", (parent,), _columns(data, parent, values[parent])
    declared = [set(product) for product in node.interactions]
    for pair in combinations(parents[:MOST_PARENTS_PAIRED], 2):
        if set(pair) not in declared:
            left, right = (
                _columns(data, p, values[p])[:, : 3 if isinstance(data.families[p], Levelled) else 1]
                for p in pair
            )
            yield "interaction", pair, (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def _columns(data: Dataset, name: str, values: Array) -> Array:
    """Indicators of levels, or a rank and its square. Ranks keep outliers from deciding a test."""
    known = ~np.isnan(values)
    if isinstance(data.families[name], Levelled):
        levels, counts = np.unique(values[known], return_counts=True)
        common = [
            levels[i]
            for i in np.argsort(-counts, kind="stable")[1 : COMMON_LEVELS + 1]
            if counts[i] >= FEWEST_ROWS
        ]
        columns = (values[:, None] == np.array(common)).astype(float)
    else:
        ranks = stats.rankdata(values, nan_policy="omit") / known.sum() - 0.5
        columns = np.column_stack([ranks, ranks**2])
    return np.where(known[:, None], columns - columns[known].mean(axis=0), 0)


def _within(columns: Array, groups: list[Array]) -> Array:
    """Without each group's mean: what differs between groups is the groups' own doing."""
    for codes in groups * (1 if len(groups) < 2 else 10):
        sums = np.zeros((codes.max() + 1, columns.shape[1]))
        np.add.at(sums, codes, columns)
        columns = columns - sums[codes] / np.bincount(codes)[codes, None]
    return columns
