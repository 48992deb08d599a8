import numpy as np
import pandas as pd
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from scipy import signal, special, stats

from doable import FitError
from doable.graph.schema import Graph
from doable.models.encoding import encode
from doable.models.fit import Fit
from doable.models.joint import joint_model
from doable.models.mechanism import Mechanism
from doable.models.sampling import kernels, likelihood
from doable.models.sampling import node as sampling
from doable.models.sampling.mixing import mixing
from doable.models.sampling.nuts import Nuts
from doable.models.sampling.orbits import Orbits
from doable.models.sampling.pilot import approximate
from doable.models.sampling.problem import Problem
from doable.models.sampling.whitening import Density, whitening
from tests.support import coin, node


@pytest.fixture(scope="module")
def whitened():
    """One node with every kind of term, small enough to differentiate by hand."""
    rng, n = np.random.default_rng(0), 150
    table = pd.DataFrame(
        {name: rng.normal(size=n) for name in "abc"}
        | {"g": rng.integers(4, size=n), "h": rng.integers(3, size=n), "t": rng.integers(3, size=n)}
    )
    table["y"] = coin(rng, table.a) * rng.gamma(2, np.exp(table.b / 3 + table.g / 4))
    outcome = node(
        "positive",
        *"abcght",
        noise="gamma",
        shapes={"a": "increasing", "b": "diminishing"},
        varying=["t", "c"],
        interactions=[["c", "t"]],
        priors={"c": {"mean": 0.2}},
    )
    nodes = {name: node("continuous") for name in "abc"} | {
        "g": node("group"),
        "h": node("group"),
        "t": node("categorical"),
        "y": outcome,
    }
    data = encode(Graph.parse({"nodes": nodes}, "test"), table, "UTC")
    mechanisms = {name: Mechanism.build(name, data) for name in data.modelled}
    problem = Problem.of(mechanisms["y"], data, data.values)
    return Fit(data, mechanisms, {}, {}, 0), problem, whitening(approximate(problem))


def jacobian(function, x):
    return np.array([(function(x + step) - function(x - step)) / 2e-6 for step in 1e-6 * np.eye(len(x))])


def test_the_gradient_is_that_of_the_density(whitened, rng):
    _, problem, w = whitened
    density, white = Density(problem, w), rng.normal(size=len(w.sd) + len(w.scale_sd))
    assert np.allclose(density(white)[1], jacobian(lambda x: density(x)[0], white), atol=1e-4)


def test_the_whitened_density_is_the_joint_pymc_models(whitened, rng):
    fit, problem, w = whitened
    model = joint_model(fit)
    own = [rv for rv in model.free_RVs if rv.name.startswith("y:")]
    terms = model.logp([*own, model["y"]], jacobian=False)
    logp = model.compile_fn(terms, mode="FAST_COMPILE", on_unused_input="ignore")

    def flat(white):
        theta, scales, _, _ = kernels.colour(w, white)
        return np.concatenate([theta, scales[:-1]])

    gaps = []
    for white in rng.normal(size=(3, len(w.sd) + len(w.scale_sd))):
        theta, scales = np.split(flat(white), [len(w.sd)])
        named = {
            name: values[0].squeeze() for name, values in problem.named(theta[None], scales[None]).items()
        }
        point = {}
        for rv in own:
            value = named[rv.name].astype(float).reshape(rv.shape.eval(mode="FAST_COMPILE"))
            point[model.rvs_to_values[rv].name] = np.log(value) if model.rvs_to_transforms[rv] else value
        # PyMC holds a spread rather than its log, and a one-sided coefficient before its scale.
        stretch = (
            np.log(named["y:spread"])
            - np.log(abs(problem.priors.sizes(scales)[problem.priors.one_sided])).sum()
        )
        theirs = logp(point) + stretch + np.linalg.slogdet(jacobian(flat, white))[1]
        gaps.append(Density(problem, w)(white)[0] - theirs)
    assert np.ptp(gaps) < 1e-3


def test_a_family_is_compiled_once_for_any_number_of_rows(fitted, rng, monkeypatch):
    compiled, compile_ = [], likelihood._compile
    monkeypatch.setattr(likelihood, "_compiled", {})
    monkeypatch.setattr(
        likelihood, "_compile", lambda family: compiled.append(family.type) or compile_(family)
    )
    for n in (60, 90):
        fitted(
            {"x": node("binary"), "y": node("binary", "x")},
            {"x": coin(rng, np.zeros(n)), "y": coin(rng, np.zeros(n))},
        )
    assert compiled == ["binary"]


def test_the_reported_diagnostics_are_arvizs_on_the_stored_file(fitted, rng):
    g = rng.integers(12, size=300)
    bench = fitted(
        {"g": node("group"), "y": node("continuous", "g")},
        {"g": g, "y": rng.normal(size=12)[g] + rng.normal(size=300)},
    )
    with xr.open_datatree(bench.fitted.posterior) as tree:
        draws = [
            variable.transpose(..., "chain", "draw").values
            for variable in tree["posterior"].data_vars.values()
        ]
        assert tree["posterior"]["y:g"].sizes == {"chain": 4, "draw": 500, "g:dim": 12}
    assert bench.fitted.max_rhat == pytest.approx(
        max(np.max(array_stats.rhat(each)) for each in draws), abs=1e-4
    )
    assert 400 <= bench.fitted.min_ess <= min(np.min(array_stats.ess(each)) for each in draws)


@pytest.mark.parametrize("memory", [-0.6, 0, 0.5, 0.95])
def test_mixing_is_measured_as_arviz_does(memory, rng):
    draws = signal.lfilter([1], [1, -memory], rng.standard_t(4, size=(12, 4, 500))).round(2)
    draws[:3, 0] += 0.5
    draws[3:6, 1] *= 2
    ess, rhat = mixing(draws)
    theirs = np.minimum(array_stats.ess(draws), array_stats.ess(draws, method="tail", prob=(0.05, 0.95)))
    assert ess == pytest.approx(theirs, rel=0.02)
    assert rhat == pytest.approx(array_stats.rhat(draws), abs=1e-6)


class Skewed:
    """The logarithms of independent gamma variables, which are far from standard normal."""

    shapes = np.array([1.0, 2.0, 30.0])
    size = len(shapes)

    def __call__(self, x):
        return float(self.shapes @ x - np.exp(x).sum()), self.shapes - np.exp(x)


@pytest.mark.parametrize("sampler", [Orbits(0.1), Nuts(200, 0.9, 8)], ids=["orbits", "nuts"])
def test_a_sampler_draws_from_a_density_that_is_not_normal(sampler, rng):
    draws, divergences = sampler.tuned(Skewed(), rng).run(Skewed(), 4000, 3, rng)
    ranks = special.gammainc(Skewed.shapes, np.exp(draws))
    assert stats.kstest(ranks, "uniform").statistic.max() < 0.03
    assert not divergences


def test_a_seed_repeats_a_fit_in_one_process_or_in_several(declared, rng):
    bench, table = declared({"y": node("continuous")}), pd.DataFrame({"y": rng.normal(size=50)})
    draws = []
    for workers in (1, 2):
        bench.fit("g", table, seed=5, workers=workers)
        draws.append(bench.posterior("g")["posterior"]["y:intercept"].values)
    assert np.array_equal(*draws)


def test_a_poor_first_run_is_retuned(fitted, rng, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLERS", (Nuts(10, 0.01, 1), *sampling.SAMPLERS[1:]))
    health = fitted({"y": node("continuous")}, {"y": rng.normal(size=50)}).fitted.nodes["y"]
    assert health.rounds > 1
    assert not health.faults


def test_a_failed_fit_names_the_node_and_leaves_the_last_good_one(fitted, rng):
    bench = fitted({"y": node("continuous")}, {"y": rng.normal(size=50)})
    before = bench.predict("g", "y").estimate
    with pytest.raises(FitError, match=r"y: .*effective sample size") as caught:
        bench.fit("g", pd.DataFrame({"y": rng.normal(9, 1, 50)}), draws=40, seed=1)
    assert caught.value.exit_code == 3
    assert bench.predict("g", "y").estimate == before
