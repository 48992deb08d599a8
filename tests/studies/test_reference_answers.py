"""Real tables whose answers are published."""

import causaldata
import numpy as np
import pandas as pd
import pytest

from doable.queries.sensitivity import confounding_bias, partial_r2, robustness_value
from doable.studies import analyse
from tests.studies.tables import grades


def test_quitting_smoking_adds_weight():
    covariates = [
        "sex",
        "race",
        "age",
        "education",
        "smokeintensity",
        "smokeyrs",
        "exercise",
        "active",
        "wt71",
    ]
    table = causaldata.nhefs_complete.load_pandas().data
    analysis = analyse(table, treatment="qsmk", outcome="wt82_71", covariates=covariates)
    ate = analysis.estimands["ate"]
    assert ate.estimate == pytest.approx(3.4, abs=0.3)
    assert ate.ci_upper - ate.ci_lower == pytest.approx(2.1, abs=0.5)
    assert ate.naive.estimate == pytest.approx(2.541, abs=0.001)
    assert analysis.judge().verdict == "fully_satisfactory"


def test_job_training_against_survey_controls_is_flagged():
    trial, survey = (each.load_pandas().data for each in (causaldata.nsw_mixtape, causaldata.cps_mixtape))
    table = pd.concat([trial[trial.treat == 1], survey])
    analysis = analyse(table, treatment="treat", outcome="re78", exclude=["data_id"], placebo_outcome="re75")
    att, critique = analysis.estimands["att"], analysis.judge()
    assert att.naive.estimate == pytest.approx(-8498, abs=1)
    assert 479 < att.estimate < 3109
    assert att.ci_lower < 1794 < att.ci_upper
    assert grades(critique, "ate")["overlap"] != "pass"
    assert critique.estimands["ate"].verdict == "not_satisfactory"
    assert grades(critique, "att")["placebo"] == "warns"
    assert att.diagnostics.placebo.ci_upper < 0


def test_an_email_experiment_with_three_arms(shared):
    analysis = analyse(
        shared / "datasets" / "hillstrom.csv.gz",
        treatment="segment",
        outcome="visit",
        post_treatment=["conversion", "spend"],
        subgroups=["womens"],
    )
    men, women = analysis.estimands["ate"], analysis.estimands["ate[Womens E-Mail]"]
    assert (men.arm, men.versus) == ("Mens E-Mail", "No E-Mail")
    assert (men.estimate, men.ci_lower, men.ci_upper) == pytest.approx((0.0766, 0.0700, 0.0832), abs=0.002)
    assert (women.estimate, women.ci_lower, women.ci_upper) == pytest.approx(
        (0.0452, 0.0389, 0.0516), abs=0.002
    )
    assert [part.estimate for part in women.subgroups] == pytest.approx([0.0111, 0.0731], abs=0.005)
    assert analysis.judge().verdict == "fully_satisfactory"


def test_the_sensitivity_formulas_give_the_darfur_figures(shared):
    table = pd.read_csv(shared / "datasets" / "darfur.csv.gz")
    covariates = ["female", "age", "hhsize_darfur", "farmer_dar", "herder_dar", "pastvoted"]
    numbers = table[["peacefactor", "directlyharmed", *covariates]]
    within = numbers - numbers.groupby(table.village).transform("mean")

    def regress(outcome, inputs):
        x, freedom = within[inputs].to_numpy(), len(table) - table.village.nunique() - len(inputs)
        weights, (squares,), *_ = np.linalg.lstsq(x, within[outcome])
        return weights, np.sqrt(np.diag(np.linalg.inv(x.T @ x)) * squares / freedom), freedom

    weights, errors, freedom = regress("peacefactor", ["directlyharmed", *covariates])
    t, t_female = (weights / errors)[:2]
    assert partial_r2(t, freedom) == pytest.approx(0.0219, abs=1e-4)
    assert robustness_value(t, freedom) == pytest.approx(0.1388, abs=1e-4)
    assert robustness_value(t, freedom, 1.96) == pytest.approx(0.0763, abs=2e-4)

    first, first_errors, first_freedom = regress("directlyharmed", covariates)
    on_treatment, on_outcome = (
        partial_r2(first[0] / first_errors[0], first_freedom),
        partial_r2(t_female, freedom),
    )
    for times, published in ((1, 0.0752), (2, 0.0529), (3, 0.0304)):  # Cinelli and Hazlett's bounds
        of_treatment = times * on_treatment / (1 - on_treatment)
        shared_part = of_treatment * on_treatment / (1 - times * on_treatment)
        of_outcome = (times**0.5 + shared_part**0.5) ** 2 / (1 - shared_part) * on_outcome / (1 - on_outcome)
        bias = confounding_bias(errors[0], freedom, of_treatment, of_outcome)
        assert weights[0] - bias == pytest.approx(published, abs=1e-4)
