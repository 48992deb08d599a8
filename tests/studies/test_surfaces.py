"""The estimator against known truth. benchmarks/study_simulations.py measures its coverage."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from doable.errors import InputError
from doable.models.flexible import search
from doable.results import Estimate
from doable.studies.sample import Sample
from doable.studies.surfaces import fit_surfaces
from tests.support import assert_recovers, coin, expit

N = 1000
ALL = np.ones(N, dtype=bool)


def sample(covariates, arm, y, kind="continuous", group=None):
    table = pd.DataFrame(covariates, index=range(len(y)))
    group = None if group is None else pd.Series(group)
    return Sample(table, pd.Series(arm).astype("category"), pd.Series(y), kind, group)


def effect(fit, rows=ALL, arm=1, **options):
    return Estimate.of(fit.effect(arm, rows, **options))


@pytest.fixture(scope="module")
def curved():
    rng = np.random.default_rng(1)
    a, b, idle = rng.normal(size=(3, N))
    site = pd.Categorical(rng.choice(list("pqr"), N))
    chance = expit(np.tanh(a * b) + (site == "q") - 0.5)
    t, effects = (rng.random(N) < chance).astype(int), 1 + 2 * (site == "q") + a
    y = 2 * a * b + np.exp(a) + t * effects + rng.normal(0, 0.5, N)
    given = sample({"a": a, "b": b, "site": site, "idle": idle}, t, y)
    return given, fit_surfaces(given, seed=1), effects, chance


def test_each_set_of_rows_gets_its_own_effect(curved):
    given, fit, effects, _ = curved
    for rows in (ALL, given.treatment == 1, given.covariates.site == "q", given.covariates.a < -1):
        assert_recovers(effect(fit, np.array(rows)), effects[rows].mean(), sd_below=0.08)


def test_the_rest_of_the_fit(curved):
    _, fit, _, chance = curved
    assert not fit.faults
    assert fit.residuals.std() == pytest.approx(0.5, abs=0.04)
    assert abs(fit.propensity[:, 1] - chance).mean() < 0.06
    assert fit.importance["a"] > fit.importance["site"] > 10 * fit.importance["idle"]


def test_a_population_interval_adds_the_spread_of_the_effects(curved):
    _, fit, effects, _ = curved
    expected = np.hypot(effect(fit).sd, effects.std() / np.sqrt(N))
    assert effect(fit, population=True).sd == pytest.approx(expected, rel=0.06)


def test_a_seed_repeats_and_offsets_do_not_matter(curved):
    given, _, effects, _ = curved
    moved = given.covariates.assign(a=given.covariates.a * 1e6 + 3e9)
    once, twice, shifted = (
        fit_surfaces(each, seed=2, quick=True)
        for each in (given, given, replace(given, covariates=moved, outcome=given.outcome + 1e6))
    )
    np.testing.assert_array_equal(once.effect(1, ALL), twice.effect(1, ALL))
    assert effect(shifted).mean == pytest.approx(effect(once).mean, abs=0.01)
    assert_recovers(effect(once), effects.mean(), sd_below=0.05)


def test_a_search_on_some_rows_still_fits_them_all(curved, monkeypatch):
    given, fit, effects, _ = curved
    monkeypatch.setattr(search, "SEARCH_ROWS", 200)
    assert_recovers(effect(fit_surfaces(given, seed=1)), effects.mean(), sd_below=1.15 * effect(fit).sd)


@pytest.mark.parametrize("kind", ["continuous", "binary", "count"])
def test_without_covariates_it_is_the_difference_in_means(kind, rng):
    t = coin(rng, np.full(N, -1.5))
    y = {
        "continuous": t + rng.normal(size=N) * (1 + 3 * t),
        "binary": coin(rng, t - 2.0),
        "count": rng.poisson(rng.gamma(0.5, 20 + 200 * t)),
    }[kind]
    found, arms = effect(fit_surfaces(sample({}, t, y, kind), seed=1)), pd.Series(y).groupby(t)
    assert found.mean == pytest.approx(arms.mean().diff()[1], abs=0.05 * found.sd)
    assert found.sd == pytest.approx(np.hypot(*arms.sem()), rel=0.06)


def test_weak_confounders_are_not_dropped(rng):
    x = rng.normal(size=(N, 40))
    index = x.sum(axis=1) / np.sqrt(40)
    t = coin(rng, 1.2 * index)
    y = 0.4 * index + rng.normal(size=N)
    assert y[t == 1].mean() - y[t == 0].mean() > 0.3
    assert_recovers(effect(fit_surfaces(sample(x, t, y), seed=1)), 0, sd_below=0.085)


def test_three_arms_with_a_binary_outcome_groups_and_gaps(rng):
    n = 3000
    group, x = rng.integers(100, size=n), rng.normal(size=n)
    hidden, unseen = rng.normal(size=100)[group], rng.random(n) < 0.2
    pull = hidden + np.where(unseen, 1, x)
    arm = (np.c_[-pull / 2, 0 * pull, pull / 2] + rng.gumbel(size=(n, 3))).argmax(axis=1)
    eta, steps = hidden + x + unseen, np.array([0, -1, 0.5])
    given = sample({"x": np.where(unseen, np.nan, x)}, arm, coin(rng, eta + steps[arm]), "binary", group)
    fit = fit_surfaces(given, seed=1)
    assert not fit.faults
    np.testing.assert_allclose(fit.propensity.sum(axis=1), 1)
    for each in (1, 2):
        truth = (expit(eta + steps[each]) - expit(eta)).mean()
        assert_recovers(effect(fit, arm >= 0, each), truth, sd_below=0.025)


def test_groups_treated_whole_count_as_groups(rng):
    group = rng.integers(12, size=N)
    y = rng.normal(size=12)[group] + rng.normal(size=N)
    means = pd.Series(y).groupby(group).mean()
    found = effect(fit_surfaces(sample({}, group % 2, y, group=group), seed=1))
    assert 1 < found.sd / np.hypot(*means.groupby(means.index % 2).sem()) < 1.7


def test_the_interval_widens_where_an_arm_has_no_rows(rng):
    x, noise, offered = rng.normal(size=N), rng.normal(size=N), coin(rng, np.zeros(N))
    seen, unseen = (
        effect(fit_surfaces(sample({"x": x}, t, x**3 + t * (1 + x) + noise), seed=1), x > 1)
        for t in (offered, offered * (x < 0.3))
    )
    assert unseen.sd > 2 * seen.sd
    assert_recovers(unseen, 1 + x[x > 1].mean(), sd_below=1)


@pytest.mark.parametrize(
    ("kind", "slope"), [("continuous", 0), ("continuous", 2), ("binary", 1), ("count", 0)]
)
def test_an_outcome_without_noise(kind, slope, rng):
    t = coin(rng, np.zeros(N))
    fit = fit_surfaces(sample({"x": rng.normal(size=N)}, t, slope * t, kind), seed=1)
    np.testing.assert_allclose(fit.effect(1, ALL), slope, atol=0.02)


def test_useless_columns_do_no_harm(rng):
    height = rng.normal(170, 10, N)
    t = coin(rng, (height - 170) / 10)
    columns = {
        "cm": height,
        "inches": height / 2.54,
        "zero": np.zeros(N),
        "single": np.arange(N) == 3,
        "blank": np.full(N, np.nan),
        "age": rng.integers(18, 127, N).astype("int8"),
        "outlier": np.append(rng.normal(size=N - 1), 1e12),
        "town": pd.Categorical(rng.integers(300, size=N)),
    }
    fit = fit_surfaces(sample(columns, t, height / 10 + t + rng.normal(size=N)), seed=1, quick=True)
    assert not fit.faults
    assert_recovers(effect(fit), 1, sd_below=0.085)


def test_arms_that_share_no_site_give_no_confident_answer(rng):
    site = rng.choice(list("ABC"), N)
    t = (site == "A").astype(int)
    fit = fit_surfaces(sample({"site": pd.Categorical(site)}, t, t + rng.normal(size=N)), seed=1)
    assert (fit.propensity[np.arange(N), t] > 0.98).all()
    assert effect(fit).sd > 1


def test_too_many_columns_are_refused(rng):
    levels = {name: pd.Categorical(np.arange(N) % 250) for name in "abcdefg"}
    with pytest.raises(InputError, match="limit is 3,000"):
        fit_surfaces(sample(levels, coin(rng, np.zeros(N)), rng.normal(size=N)), seed=1)
