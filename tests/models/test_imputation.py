"""Values missing at random, in ways that bias a fit on the complete rows."""

import pandas as pd
import pytest

from tests.support import KINDS, assert_recovers, coin, first, node, of_every_type

N = 1500


def blank(values, rows):
    return pd.Series(values, dtype=object).mask(rows == 1)


def test_a_confounder_missing_by_the_outcome(fitted, rng):
    z = rng.normal(size=N)
    t = coin(rng, 1.5 * z)
    y = 2 * z + 1.5 * t + rng.normal(size=N)
    gone = coin(rng, 2 * (y - 1.5))
    graph = {"z": node("continuous"), "t": node("binary", "z"), "y": node("continuous", "z", "t")}
    bench = fitted(graph, {"z": blank(z, gone), "t": t, "y": y})
    assert_recovers(first(bench.effect("g", "t", "y")), 1.5, sd_below=0.12)
    assert_recovers(bench.predict("g", "y", do={"t": 0}).estimate, 2 * z.mean(), sd_below=0.08)
    assert bench.fitted.missing == {"z": gone.sum()}
    assert (bench.fitted.nodes["y"].rows, bench.fitted.nodes["y"].imputed_rows) == (N, gone.sum())


def test_an_outcome_missing_by_its_parents_needs_no_imputation(fitted, rng):
    x = rng.normal(size=N)
    gone = coin(rng, 2 * x)
    bench = fitted(
        {"x": node("continuous"), "y": node("binary", "x")}, {"x": x, "y": blank(coin(rng, x), gone)}
    )
    assert (bench.fitted.nodes["y"].rows, bench.fitted.nodes["y"].imputed_rows) == (N - gone.sum(), 0)
    assert_recovers(bench.predict("g", "y").estimate, 0.5, sd_below=0.04)


@pytest.mark.parametrize("kind", KINDS)
def test_every_family_missing_by_its_child(kind, fitted, rng):
    t = rng.integers(2, size=N)
    declaration, m, ask = of_every_type(rng, t - 0.5)[kind]
    value = (m == "a") * 1.0 if ask else m
    y = (value - value.mean()) / value.std() + rng.normal(size=N)
    gone = coin(rng, 1.5 * y - 1)
    graph = {"t": node("binary"), "m": declaration | {"parents": ["t"]}, "y": node("continuous", "m")}
    estimate = fitted(graph, {"t": t, "m": blank(m, gone), "y": y}).predict("g", f"m{ask}").estimate
    assert_recovers(estimate, value.mean(), sd_below=abs(value[gone == 0].mean() - value.mean()) / 3)


def test_a_root_is_imputed_from_the_roots_that_go_with_it(fitted, rng):
    t = rng.normal(size=N)
    z = 0.8 * t + rng.normal(0, 0.6, N)
    graph = {
        "z": node("continuous"),
        "t": node("continuous"),
        "y": node("continuous", "z", "t", shapes={"z": "linear", "t": "linear"}),
    }
    bench = fitted(graph, {"z": blank(z, coin(rng, t)), "t": t, "y": 2 * z + rng.normal(size=N)})
    assert_recovers(first(bench.effect("g", "t", "y", [1, 0])), 0, sd_below=0.08)


def test_a_missing_when_node_and_its_amount(fitted, rng):
    t = rng.integers(2, size=N)
    bought = coin(rng, t - 0.5)
    spend = bought * rng.gamma(4, 1, N)
    y = spend / 2 + rng.normal(size=N)
    gone = coin(rng, y - 2)
    graph = {
        "t": node("binary"),
        "bought": node("binary", "t"),
        "spend": node("positive", when="bought"),
        "y": node("continuous", "spend"),
    }
    bench = fitted(graph, {"t": t, "bought": blank(bought, gone), "spend": blank(spend, gone), "y": y})
    assert_recovers(bench.predict("g", "spend").estimate, spend.mean(), sd_below=0.1)
