"""Identification against brute force: exact distributions of small random binary models."""

from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest

from doable.graph.identify import NotIdentified, identify, instruments
from doable.graph.reduce import without
from doable.graph.schema import Graph
from tests.support import node


def random_model(rng):
    """A graph whose hidden nodes may sit anywhere, and P(node = 1 | parents) for each node."""
    names = [f"n{i}" for i in range(rng.integers(4, 9))]
    hidden = set(rng.choice(names[:-2], rng.integers(1, min(4, len(names) - 1)), replace=False))
    parents = {
        name: [p for p in names[:i] if rng.random() < (0.5 if p in hidden else 0.35)]
        for i, name in enumerate(names)
    }
    graph = Graph.parse(
        {"nodes": {n: node("hidden" if n in hidden else "binary", *parents[n]) for n in names}}, "test"
    )
    return graph, {name: rng.uniform(0.05, 0.95, (2,) * len(parents[name])) for name in names}


def joint(graph, tables, do):
    """Every state of the nodes, as columns, and its probability."""
    states = dict(zip(graph.nodes, np.array(list(product((0, 1), repeat=len(graph.nodes)))).T, strict=True))
    chance = np.ones(2 ** len(graph.nodes))
    for name, declared in graph.nodes.items():
        one = do.get(name, tables[name][tuple(states[parent] for parent in declared.parents)])
        chance *= np.where(states[name], one, 1 - one)
    return states, chance


def by_plan(plan, states, chance, do, outcome, given):
    """The plan's formula, using nothing but the distribution of the measured nodes."""
    total = mass = 0.0
    for setting in product((0, 1), repeat=len(plan.inputs)):
        values, weight = dict(zip(plan.inputs, setting, strict=True)), 1.0
        for name, inputs in plan.inputs.items():
            seen = values | {t: value for t, value in do.items() if t not in plan.natural[name]}
            rows = np.all([states[n] == seen[n] for n in inputs] or [np.ones(len(chance))], axis=0)
            weight *= chance[rows & (states[name] == values[name])].sum() / chance[rows].sum()
        weight *= all(values[name] for name in given)
        total, mass = total + weight * values[outcome], mass + weight
    return total / mass


def has_back_door(whole, measured, treatment, outcome):
    cut = nx.restricted_view(whole, [], list(whole.out_edges(treatment)))
    allowed = set(measured) - {treatment, outcome} - nx.descendants(whole, treatment)
    return any(
        nx.is_d_separator(cut, treatment, outcome, set(s))
        for size in range(len(allowed) + 1)
        for s in combinations(allowed, size)
    )


def has_front_door(whole, measured, treatment, outcome):
    between = set(measured) & nx.descendants(whole, treatment) & nx.ancestors(whole, outcome)
    for mediators in (set(s) for size in range(1, len(between) + 1) for s in combinations(between, size)):
        if (
            not nx.has_path(nx.restricted_view(whole, mediators, []), treatment, outcome)
            and nx.is_d_separator(
                nx.restricted_view(whole, [], list(whole.out_edges(treatment))), treatment, mediators, set()
            )
            and nx.is_d_separator(
                nx.restricted_view(whole, [], list(whole.out_edges(mediators))),
                mediators,
                outcome,
                {treatment},
            )
        ):
            return True
    return False


def test_every_plan_is_exact_and_no_open_door_is_missed():
    rng, counts = (
        np.random.default_rng(0),
        {"back-door": 0, "front-door": 0, "refused": 0, "joint or given": 0},
    )
    for _ in range(250):
        graph, tables = random_model(rng)
        measured = [name for name, declared in graph.nodes.items() if not declared.is_hidden]
        reduced, outcome = without(graph, set(graph.nodes) - set(measured), ()), measured[-1]
        whole = nx.DiGraph({name: graph.children(name) for name in graph.nodes})
        causes = [name for name in measured if name in graph.ancestors([outcome])]
        questions = [((t,), ()) for t in causes] + [(pair, ()) for pair in combinations(causes, 2)][:2]
        questions += [
            ((t,), (s,)) for t in causes for s in measured if s not in {t, *graph.descendants([t])}
        ][:2]
        for treatments, given in questions:
            simple = len(treatments) == 1 and not given
            try:
                plan = identify(reduced, treatments, outcome, given)
            except NotIdentified:
                counts["refused"] += 1
                assert not (
                    simple
                    and (
                        has_back_door(whole, measured, *treatments, outcome)
                        or has_front_door(whole, measured, *treatments, outcome)
                    )
                )
                continue
            counts[plan.method if simple else "joint or given"] += 1
            assert not simple or (plan.method == "back-door") == has_back_door(
                whole, measured, *treatments, outcome
            )
            do = dict.fromkeys(treatments, 1)
            states, chance = joint(graph, tables, do)
            chance *= np.prod([states[name] for name in given], axis=0)
            assert by_plan(plan, *joint(graph, tables, {}), do, outcome, given) == pytest.approx(
                chance @ states[outcome] / chance.sum()
            )
    assert min(counts.values()) >= 5, counts


def test_every_instrument_gives_the_true_slope_in_linear_models():
    rng, found = np.random.default_rng(1), 0
    for _ in range(400):
        graph, _ = random_model(rng)
        names = list(graph.nodes)
        weights = np.array(
            [[rng.uniform(0.5, 1.5) * (p in graph.nodes[n].parents) for p in names] for n in names]
        )
        total = np.linalg.inv(np.eye(len(names)) - weights)
        covariance, at = total @ total.T, names.index
        reduced = without(graph, [name for name in names if graph.nodes[name].is_hidden], ())
        for treatment in (name for name in graph.ancestors([names[-1]]) if not graph.nodes[name].is_hidden):
            for instrument in instruments(reduced, treatment, names[-1]):
                on = [at(name) for name in (instrument.name, *instrument.covariates)]
                slopes = np.linalg.solve(covariance[np.ix_(on, on)], covariance[on])[0]
                assert slopes[-1] / slopes[at(treatment)] == pytest.approx(total[-1, at(treatment)])
                found += 1
    assert found > 50
