"""From a DataFrame to an effect with no workspace, and on into ArviZ and PyMC."""

from contextlib import chdir

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import doable
from tests.support import assert_recovers, coin, first, node

GRAPH = {
    "z": node("continuous"),
    "t": node("binary", "z", knob=True),
    "y": node("continuous", "z", "t", shapes={"z": "linear"}),
}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(3)
    z = rng.normal(size=400)
    t = coin(rng, 1.5 * z)
    return pd.DataFrame({"z": z, "t": t, "y": 2 * t + 2 * z + rng.normal(size=400)})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("empty")


@pytest.fixture(scope="module")
def model(table, folder):
    with chdir(folder):
        return doable.fit(GRAPH, table, seed=1, workers=1)


def test_it_finds_the_effect_and_writes_nothing(model, table, folder):
    with chdir(folder):
        effect = model.effect("t")
        model.trace(table.loc[0], want=f"y>{table.y[0] + 1}")
    assert_recovers(first(effect), 2, sd_below=0.15)
    assert effect.effects[0].naive > 3.5
    assert list(folder.iterdir()) == []
    assert "400 rows" in repr(model)
    assert "<table" in model._repr_html_()


def test_it_answers_as_a_workspace_does(model, table, fitted):
    bench = fitted(GRAPH, table)
    assert model.effect("t", by="z").to_dict() == bench.effect("g", "t", "y", by="z").to_dict()
    by_hand = bench.counterfactual("g", observed=table.loc[5].to_dict(), do={"t": 1})
    for row in (table.loc[5], table.loc[[5]]):
        assert model.counterfactual(row, do={"t": 1}).to_dict() == by_hand.to_dict()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model, table: doable.fit({"y": {"type": "binary", "parent": []}}, table), "'parents'"),
        (lambda model, table: doable.fit({"nodes": GRAPH}, table.drop(columns="z")), "'z'"),
        (lambda model, table: doable.fit("nowhere.yaml", table), "Check the path"),
        (lambda model, table: doable.fit(table, GRAPH), "The graph"),
        (lambda model, table: doable.fit(GRAPH, table.to_numpy()), "DataFrame"),
        (lambda model, table: doable.fit(GRAPH, table, timezone="Europe/Berln"), "Europe/Berlin"),
        (lambda model, table: model.counterfactual(table, do={"t": 1}), "one row"),
        (lambda model, table: model.trace(table.loc[0]), "what counts as success"),
    ],
)
def test_bad_input_is_named(model, table, ask, message):
    with pytest.raises(doable.InputError, match=message):
        ask(model, table)


def test_the_posterior_goes_straight_into_arviz(model):
    posterior, health = model.posterior(), model.health()
    summary = az.summary(posterior, round_to="none")
    assert summary["r_hat"].max() < 1.02
    assert summary["mean"].to_dict() == pytest.approx(health.draws.mean("draw").to_series().to_dict())
    assert az.plot_dist(posterior, var_names=["y:t"]).viz["figure"].item().axes
    plt.close("all")


def test_pm_do_agrees_with_predict(model, table):
    with pm.do(model.model(), {"t": [1] * len(table)}):
        posterior = model.posterior().sel(draw=slice(50))
        drawn = pm.sample_posterior_predictive(posterior, var_names=["y"], random_seed=0, progressbar=False)
    ours = model.predict(do={"t": 1}).estimate
    assert float(drawn["posterior_predictive"]["y"].mean()) == pytest.approx(ours.mean, abs=0.4 * ours.sd)
