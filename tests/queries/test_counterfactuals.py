from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doable import InputError
from doable.queries.hindsight.abduction import twins_of
from doable.queries.hindsight.units import Unit
from doable.queries.statements import Outcome, parse_do
from tests.support import KINDS, assert_recovers, coin, expit, node, of_every_type

N = 400


@pytest.fixture(scope="module")
def chain(fitted):
    """For a kind of node: g, x -> m -> y and x -> y, with m and y both of that kind."""

    @cache
    def make(kind):
        rng = np.random.default_rng(5)
        g, x = rng.integers(5, size=N), rng.normal(size=N)
        declaration, m, ask = of_every_type(rng, x + (g - 2) / 4)[kind]
        size = (m == "a") * 1.0 if ask else m
        y = of_every_type(rng, np.tanh((size - size.mean()) / size.std()) + x / 3)[kind][1]
        graph = {
            "g": node("group"),
            "x": node("continuous"),
            "m": declaration | {"parents": ["g", "x"]},
            "y": declaration | {"parents": ["m", "x"]},
        }
        table = {"g": g, "x": x, "m": m, "y": y}
        return (
            fitted(graph, table),
            [{name: column[i].item() for name, column in table.items()} for i in range(N)],
            f"y{ask}",
        )

    return make


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    row=st.integers(0, N - 1),
    changed=st.sets(st.sampled_from("xm"), min_size=1),
    unseen=st.sets(st.sampled_from("gm")),
)
def test_the_factual_setting_returns_the_factual_outcome(chain, kind, row, changed, unseen):
    bench, rows, outcome = chain(kind)
    unit = {name: value for name, value in rows[row].items() if name in changed or name not in unseen}
    estimate = bench.counterfactual(
        "g", outcome=outcome, do={name: unit[name] for name in changed}, observed=unit
    ).estimate
    factual = float(unit["y"] == "a") if "=" in outcome else unit["y"]
    assert (estimate.lower, estimate.upper) == pytest.approx((factual, factual), rel=1e-12)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=2, deadline=None, derandomize=True)
@given(x=st.floats(-1.5, 1.5))
def test_counterfactuals_average_to_the_intervention(chain, kind, x):
    bench, rows, outcome = chain(kind)
    fit = bench._fit("g")
    do, asked = parse_do(fit.data, {"x": x}), Outcome.parse(fit.data, outcome)
    units = (
        twins_of(fit, Unit(fit.data).observing(row), asked, do, seed, draws=10, particles=4)
        for seed, row in enumerate(rows)
    )
    each = np.array([twins.expected([do]).mean() for twins in units])
    assert abs(
        each.mean() - bench.predict("g", outcome, do={"x": x}).estimate.mean
    ) < 3 * each.std() / np.sqrt(N)


@pytest.fixture(scope="module")
def direct(fitted):
    rng = np.random.default_rng(2)
    g, t = np.arange(6000) % 2, rng.integers(2, size=6000)
    graph = {"g": node("group"), "t": node("binary", knob=True), "y": node("binary", "g", "t")}
    return fitted(graph, {"g": g, "t": t, "y": coin(rng, t + 2.0 * g - 2)})


@pytest.mark.parametrize("group", [0, 1])
def test_a_direct_knob_gives_the_lower_tian_pearl_bound_in_the_units_own_group(direct, group):
    before, after = expit([2 * group - 2, 2 * group - 1])
    result = direct.counterfactual("g", outcome="y", do={"t": 1}, observed={"g": group, "t": 0, "y": 0})
    assert result.bounds == pytest.approx(
        ((after - before) / (1 - before), min(1, after / (1 - before))), abs=0.04
    )
    assert result.estimate.mean == pytest.approx(result.bounds[0])
    assert "shared uniform" in result.assumption


def test_an_unseen_parent_is_inferred_from_the_outcome(fitted, rng):
    z, t = rng.integers(2, size=(2, 3000))
    graph = {
        "z": node("binary"),
        "t": node("binary"),
        "y": node("continuous", "z", "t", interactions=[["z", "t"]]),
    }
    bench = fitted(graph, {"z": z, "t": t, "y": 10 * z + t * (1 + 4 * z) + rng.normal(size=3000)})
    for y, truth in ((0.5, 1.5), (9, 14)):
        assert bench.counterfactual(
            "g", outcome="y", do={"t": 1}, observed={"t": 0, "y": y}
        ).estimate.mean == pytest.approx(truth, abs=0.2)


def test_a_running_duration_and_a_when_node(fitted, rng):
    t = rng.integers(2, size=3000)
    wait, bought = rng.exponential(10 / (1 + t)), rng.random(3000) < 0.3 + 0.35 * t
    graph = {
        "t": node("binary", knob=True),
        "wait": node("duration", "t", censored="open"),
        "bought": node("binary", "t"),
        "paid": node("positive", when="bought"),
    }
    bench = fitted(
        graph,
        {
            "t": t,
            "wait": np.minimum(wait, 20),
            "open": wait > 20,
            "bought": bought,
            "paid": bought * rng.gamma(4, 1, 3000),
        },
    )
    halved = bench.counterfactual("g", outcome="wait", do={"t": 1}, observed=["t=0", "wait>20"])
    assert halved.estimate.mean == pytest.approx(15, rel=0.1)
    assert bench.counterfactual(
        "g", outcome="paid", do={"t": 1}, observed={"t": 0, "bought": 0}
    ).estimate.mean == pytest.approx(2, rel=0.1)
    with pytest.raises(InputError, match="pending is not failure"):
        bench.trace("g", want="wait<30", observed=["t=0", "wait>20"])
    assert bench.trace("g", want="wait<15", observed=["t=0", "wait>20"]).fixes[
        0
    ].probability.mean == pytest.approx(1 - np.exp(-1), abs=0.1)


@pytest.fixture(scope="module")
def classes(fitted):
    rng = np.random.default_rng(6)
    g, x = rng.integers(20, size=2000), rng.normal(size=2000)
    m = x + rng.normal(size=2000)
    table = {"g": g, "x": x, "m": m, "y": rng.normal(0, 5, 20)[g] + x + rng.normal(0, 0.5, 2000)}
    table |= {"z": 3 * m + rng.normal(size=2000), "size": np.exp(x / 2 + rng.normal(0, 0.2, 2000))}
    graph = {
        "g": node("group"),
        "x": node("continuous", knob=True),
        "y": node("continuous", "g", "x", shapes={"x": "linear"}),
    }
    graph |= {
        name: node(type, parent, shapes={parent: "linear"})
        for name, type, parent in (
            ("m", "continuous", "x"),
            ("z", "continuous", "m"),
            ("size", "positive", "x"),
        )
    }
    return fitted(graph, table)


@pytest.mark.parametrize(
    ("outcome", "seen", "truth"),
    [("y", 60, 61), ("y", -60, -59), ("size", 50, 50 * np.exp(0.5)), ("size", 0.01, 0.01 * np.exp(0.5))],
)
def test_an_outlier_keeps_all_of_its_noise(classes, outcome, seen, truth):
    result = classes.counterfactual(
        "g", outcome=outcome, do={"x": 1}, observed={"g": 0, "x": 0, outcome: seen}
    )
    assert_recovers(result.estimate, truth, sd_below=abs(truth) / 100)


def test_a_new_group_is_learned_from_its_one_unit(classes):
    unit = {"g": "newcomer", "x": 0, "y": 3}
    assert_recovers(
        classes.counterfactual("g", outcome="y", do={"x": 1}, observed=unit).estimate, 4, sd_below=0.02
    )
    trace = classes.trace("g", want="y>3.5", observed=unit)
    assert trace.fixes[0].probability.mean > 0.95
    assert trace.broken_links == ()


def test_an_unseen_mediator_is_found_even_far_out(classes):
    result = classes.counterfactual("g", outcome="z", do={"m": 0}, observed={"x": 0, "z": 15})
    assert result.estimate.mean == pytest.approx(1.5, abs=0.25)


def test_a_level_of_a_when_node_shows_that_its_gate_was_true(fitted, rng):
    t, bought = rng.integers(2, size=(2, 200))
    graph = {"t": node("binary"), "bought": node("binary", "t"), "kind": node("categorical", when="bought")}
    bench = fitted(
        graph, {"t": t, "bought": bought, "kind": np.where(bought, rng.choice(["a", "b"], 200), "")}
    )
    assert (
        bench.counterfactual("g", outcome="bought", do={"t": 1}, observed={"t": 1, "kind": "a"}).estimate.mean
        == 1
    )
    with pytest.raises(InputError, match="exists only where 'bought'"):
        bench.counterfactual("g", outcome="bought", do={"t": 1}, observed={"bought": 0, "kind": "a"})
