"""`surface: flexible` in a graph."""

import numpy as np
import pymc as pm
import pytest

from doable.errors import InputError
from tests.support import assert_recovers, coin, expit, first, node, of_every_type


def confounded(rng, n):
    """The confounding is a product, which no additive model adjusts for."""
    a, b = rng.normal(size=(2, n))
    kind = rng.choice(["p", "q", "r"], n)
    t = coin(rng, 1.5 * np.tanh(a * b))
    return {"a": a, "b": b, "kind": kind, "t": t}, np.tanh(a) * np.tanh(b) * 2 + (kind == "q") * (a > 0.5)


def graph(y, *more):
    roots = {"a": node("continuous"), "b": node("continuous"), "kind": node("categorical")}
    y = y | {"parents": ["a", "b", "kind", "t", *more], "surface": "flexible"}
    return roots | {name: node("group") for name in more} | {"t": node("binary", "a", "b"), "y": y}


@pytest.fixture(scope="module")
def bench(fitted):
    rng = np.random.default_rng(3)
    table, base = confounded(rng, 1200)
    y = base + table["t"] * (1 + table["b"]) + rng.normal(0, 0.5, 1200)
    bench = fitted(graph({"type": "continuous"}), table | {"y": y})
    bench.table = table | {"y": y}
    return bench


def test_it_adjusts_for_a_product_and_finds_how_the_effect_varies(bench):
    assert_recovers(first(bench.effect("g", "t", "y", [1, 0])), 1 + bench.table["b"].mean(), sd_below=0.05)
    high, low = (bench.predict("g", "y", do={"t": 1, "a": 0, "b": b}).estimate for b in (1, -1))
    assert high.mean - low.mean == pytest.approx(2, abs=0.35)


def test_curves_stay_level_beyond_the_data(bench):
    """Only the parent's own line goes on."""
    far = [bench.predict("g", "y", do={"a": a, "t": 1}).estimate.mean for a in (10, 20, 30)]
    assert far[2] - far[1] == pytest.approx(far[1] - far[0], abs=1e-6)


def test_a_counterfactual_keeps_the_units_own_noise(bench):
    unit = {"a": 0.3, "b": 1.0, "kind": "p", "t": 0, "y": 5.0}
    same, other = (bench.counterfactual("g", observed=unit, do={"t": t}, outcome="y") for t in (0, 1))
    assert same.estimate.mean == pytest.approx(5)
    assert other.estimate.mean == pytest.approx(7, abs=0.3)


def test_the_closed_form_is_the_posterior_of_the_pymc_model(fitted, rng):
    """For any density, each parameter's score has mean 0, and its product with the parameter has mean -1."""
    a, t = rng.normal(size=40), coin(rng, np.zeros(40))
    declared = {
        "a": node("continuous"),
        "t": node("binary"),
        "y": node("continuous", "a", "t", surface="flexible"),
    }
    bench = fitted(declared, {"a": a, "t": t, "y": 2 * a * t + rng.normal(0, 0.5, 40)})
    model, posterior = bench.model("g"), bench.posterior("g")["posterior"]
    assert any("*" in rv.name for rv in model.free_RVs)
    draws = {
        rv.name: posterior[rv.name].values.reshape(-1, *posterior[rv.name].shape[2:]) for rv in model.free_RVs
    }
    draws["y:spread_log__"] = np.log(draws.pop("y:spread"))
    gradient = model.compile_fn(model.dlogp(), inputs=model.value_vars, mode="FAST_COMPILE")
    points = [{v.name: draws[v.name][d] for v in model.value_vars} for d in range(1000)]
    scores = np.array([gradient(point) for point in points])
    values = np.array([np.concatenate([np.ravel(each) for each in point.values()]) for point in points])
    for terms, mean in ((scores, 0), (scores * (values - values.mean(axis=0)), -1)):
        assert (abs(terms.mean(axis=0) - mean) < 4 * terms.std(axis=0) / np.sqrt(len(terms))).all()

    with pm.do(model, {"t": np.ones(40, dtype=model["t"].dtype)}):
        theirs = pm.sample_posterior_predictive(
            bench.posterior("g"),
            var_names=["y"],
            random_seed=1,
            progressbar=False,
            compile_kwargs={"mode": "FAST_COMPILE"},
        )
    ours = bench.predict("g", "y", do={"t": 1}).estimate
    assert float(theirs["posterior_predictive"]["y"].mean()) == pytest.approx(ours.mean, abs=0.015)


def test_a_binary_node_with_groups_and_gaps(fitted, rng):
    table, base = confounded(rng, 1200)
    shop = rng.integers(15, size=1200)
    eta = 1.5 * base + rng.normal(0, 0.5, 15)[shop] - 0.5
    table |= {"shop": shop, "y": coin(rng, eta + 0.5 * table["t"])}
    table["kind"] = np.where(rng.random(1200) < 0.05, None, table["kind"])
    bench = fitted(graph({"type": "binary"}, "shop"), table)
    truth = (expit(eta + 0.5) - expit(eta)).mean()
    assert_recovers(first(bench.effect("g", "t", "y", [1, 0])), truth, sd_below=0.035)


@pytest.mark.parametrize("kind", ["categorical", "ordinal", "count", "proportion", "positive with zeros"])
def test_other_families_find_a_product(kind, fitted, rng):
    a, b = rng.choice([-1.0, 1.0], (2, 400))
    declaration, y, ask = of_every_type(rng, a * b)[kind]
    roots = {"a": node("continuous"), "b": node("continuous")}
    flexible = declaration | {"parents": ["a", "b"], "surface": "flexible"}
    bench = fitted(roots | {"y": flexible}, {"a": a, "b": b, "y": y})
    for at in (-1, 1):
        cell = y[(a == 1) & (b == at)]
        found = bench.predict("g", f"y{ask}", do={"a": 1, "b": at}).estimate
        assert_recovers(found, (cell == "a" if ask else cell).mean(), sd_below=0.2 * found.mean + 0.02)


def test_a_declared_shape_holds_on_a_flexible_node(fitted, rng):
    a, b = rng.normal(size=(2, 400))
    y = node("continuous", "a", "b", surface="flexible", shapes={"a": "linear"})
    table = {"a": a, "b": b, "y": a**2 + b**2 + rng.normal(size=400)}
    bench = fitted({"a": node("continuous"), "b": node("continuous"), "y": y}, table)

    def bend(parent):
        return np.diff([bench.predict("g", "y", do={parent: x}).estimate.mean for x in (-1.5, 0, 1.5)], 2)[0]

    assert bend("a") == pytest.approx(0, abs=1e-6)
    assert bend("b") == pytest.approx(4.5, abs=1.2)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [(node("continuous", surface="flexibel"), "flexible"), (node("group", surface="flexible"), "no surface")],
)
def test_a_wrong_surface_is_an_error(declaration, message, fitted):
    with pytest.raises(InputError, match=message):
        fitted({"y": declaration}, {"y": [1.0, 2.0]})
