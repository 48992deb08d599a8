"""Estimates, diagnostics and verdicts against known truth."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from doable.studies import analyse, figures
from doable.studies.critic import judge
from doable.studies.report import report
from doable.studies.spec import Spec
from doable.studies.weighting import Target
from tests.studies.tables import EFFECT, assert_near, confounded, grades
from tests.support import coin

ROLES = {"treatment": "t", "outcome": "y"}


@pytest.fixture(scope="module")
def sound():
    table = confounded().assign(zero=0, lone=np.arange(1000) == 7, twice=lambda t: 2.54 * t.w)
    table.loc[:19, "y"] = np.nan
    table.loc[20:59, "w"] = table.loc[20:59, "twice"] = np.nan
    before = table.copy()
    analysis = analyse(table, **ROLES)
    pd.testing.assert_frame_equal(table, before)
    return analysis


def test_a_sound_study_recovers_its_effect_and_passes(sound):
    for estimand in sound.estimands.values():
        assert_near(estimand, EFFECT, sd_below=0.12)
        assert estimand.naive.ci_lower > EFFECT + 0.4
        assert_near(estimand.diagnostics.placebo, 0, sd_below=0.15)
    assert set(sound.excluded) == {"zero", "lone", "twice"}
    assert sound.judge().verdict == "fully_satisfactory"
    assert "No placebo outcome is named" in report(sound, sound.judge(), [])
    assert sound.draws.sel(quantity="att").mean() == pytest.approx(sound.estimands["att"].estimate)


def test_propensities_follow_the_table_and_define_the_ato(sound, tmp_path):
    sound.save(tmp_path)
    saved = pd.read_csv(tmp_path / "propensity.csv")
    assert list(saved) == ["propensity"]
    assert saved.propensity.isna().tolist() == [True] * 20 + [False] * 980
    assert saved.propensity.corr(confounded().x) > 0.9
    assert (saved.propensity.between(0.1, 0.9) == sound.rows["ato"]).all()


def test_balance_is_what_the_saved_propensities_give(sound):
    table = confounded().assign(p=sound.propensity)[20:]
    treated, control = table[table.t == 1], table[table.t == 0]
    unit = np.sqrt((treated.x.var(ddof=0) + control.x.var(ddof=0)) / 2)
    gap = treated.x.mean() - np.average(control.x, weights=control.p / (1 - control.p))
    x = sound.estimands["att"].diagnostics.balance.covariates[0]
    assert x.after == pytest.approx(abs(gap) / unit)
    assert x.before == pytest.approx((treated.x.mean() - control.x.mean()) / unit)


def test_the_confirming_experiment_has_its_power(sound, rng):
    trial = sound.estimands["ate"].diagnostics.experiment
    rows, sd = trial.rows_per_arm, np.sqrt(1.5**2 + 1 + 1)
    gaps = trial.detects + np.subtract(*rng.normal(0, sd, (2, 4000, rows)).mean(axis=2))
    assert np.mean(gaps > 1.96 * sd * np.sqrt(2 / rows)) == pytest.approx(0.8, abs=0.06)
    assert trial.rows_per_arm_adjusted < rows / 2


def test_estimands_and_subgroups_differ_where_the_effect_does(rng):
    old = rng.integers(2, size=1500)
    t = coin(rng, 2 * old - 1)
    table = pd.DataFrame({"old": old, "t": t, "y": old + 6 * old * t + rng.normal(size=1500)})
    own, wide = (analyse(table, **ROLES, subgroups=["old"], population_intervals=p) for p in (False, True))
    assert_near(own.estimands["ate"], 6 * old.mean(), sd_below=0.08)
    assert_near(own.estimands["att"], 6 * old[t == 1].mean(), sd_below=0.08)
    for part, truth in zip(own.estimands["ate"].subgroups, (0, 6), strict=True):
        assert_near(part, truth, sd_below=0.12)
    expected = np.hypot(own.estimands["ate"].stderr, 3 / np.sqrt(1500))
    assert wide.estimands["ate"].stderr == pytest.approx(expected, rel=0.15)


def test_unordered_arms_without_covariates_give_differences_in_means(rng):
    t = rng.integers(1, 5, size=1000)
    analysis = analyse(
        pd.DataFrame({"t": t, "y": np.array([0, 0, 5, 1, 3])[t] + rng.normal(size=1000)}), **ROLES
    )
    for key, truth in {"ate": 5, "ate[3]": 1, "att[4]": 3}.items():
        found = analysis.estimands[key]
        assert_near(found, truth, sd_below=0.12)
        assert found.estimate == pytest.approx(found.naive.estimate, abs=0.03)
    assert analysis.judge().verdict == "fully_satisfactory"
    assert len(analysis.judge().estimands) == 9


def test_arms_at_different_sites_are_not_satisfactory(rng):
    table = confounded(400)
    table["site"] = np.where(table.t == 1, "A", rng.choice(["B", "C"], 400))
    analysis = analyse(table, **ROLES)
    critique = analysis.judge()
    assert {each.verdict for each in critique.estimands.values()} == {"not_satisfactory"}
    assert analysis.estimands["ate"].diagnostics.balance.worst == "site"
    assert grades(critique, "ate")["balance"] == grades(critique, "ate")["overlap"] == "blocks"
    assert analysis.estimands["ato"].estimate is None
    assert not critique.changes
    for draw in (figures.estimates, figures.balance, figures.overlap, figures.placebo, figures.sensitivity):
        draw(analysis, ax=Figure().subplots())


def test_a_small_trial_with_a_rare_arm_is_not_blamed_for_chance(rng):
    table = confounded(600).assign(t=rng.random(600) < 0.05)
    critique = analyse(table, **ROLES, covariates=["w", "before"]).judge()
    assert grades(critique, "ate")["balance"] == grades(critique, "att")["overlap"] == "pass"
    assert critique.changes["ato_threshold"] < 0.05


@pytest.mark.parametrize(("treated", "edge"), [(50, 0.1), (21, 0.1), (6, 0.02)])
def test_only_a_rare_arm_has_a_milder_limit_of_overlap(treated, edge):
    target = Target("ate", 1, (np.arange(100) < treated).astype(int), np.full((100, 2), 0.5), 0.1)
    assert target.overlap().lower == pytest.approx(edge)


def test_perfect_separation_gives_a_finite_answer_and_a_warning():
    table = confounded(40)[["x", "t"]]
    analysis = analyse(table.assign(y=table.x > 0), **ROLES)
    assert analysis.estimands["ate"].figures
    assert grades(analysis.judge(), "ate")["data"] == "warns"


@pytest.fixture(scope="module")
def lopsided():
    return analyse(confounded(strength=4), **ROLES)


def test_poor_overlap_leads_to_the_ato_and_says_so(lopsided):
    critique = lopsided.judge()
    assert critique.estimands["ate"].verdict == "not_satisfactory"
    assert critique.estimands["ato"].verdict == "fully_satisfactory"
    assert critique.changes["estimate_ate"] is False
    assert "changes the estimand to the ATO" in critique.remedies[0].advice


def test_verdicts_and_remedies_ignore_significance(lopsided):
    null = {k: replace(e, estimate=0.0, ci_lower=-1.0, ci_upper=1.0) for k, e in lopsided.estimands.items()}
    one, other = lopsided.judge(), replace(lopsided, estimands=null).judge()
    assert one.remedies == other.remedies
    assert [e.verdict for e in one.estimands.values()] == [e.verdict for e in other.estimands.values()]


def test_broken_results_are_blocked(sound):
    spec, ate = Spec.parse(sound.spec, "spec"), sound.estimands["ate"]
    for broken in (
        replace(sound, spec=sound.spec | {"outcome": "w"}),
        replace(sound, faults=["The chains disagree."]),
        replace(sound, estimands={}),
        replace(sound, covariates=["x", "y"]),
        replace(sound, estimands={"ate": replace(ate, stderr=None)}),
        replace(sound, estimands={"ate": replace(ate, ci_upper=ate.ci_lower - 1)}),
        replace(sound, estimands={"ate": replace(ate, diagnostics=replace(ate.diagnostics, balance=None))}),
    ):
        critique = judge(broken, spec)
        assert grades(critique, "ate")["integrity"] == "blocks"
        assert critique.verdict == "not_satisfactory"
        assert not critique.changes


def test_the_critic_reads_the_figures_and_not_their_summary(lopsided):
    ate = lopsided.estimands["ate"]
    edited = replace(ate.diagnostics, balance=replace(ate.diagnostics.balance, max_smd=0.0))
    critique = replace(lopsided, estimands={"ate": replace(ate, diagnostics=edited)}).judge()
    assert grades(critique, "ate")["balance"] == "blocks"
    short = judge(replace(lopsided, spec=ROLES), Spec(**ROLES))
    assert grades(short, "ate")["integrity"] == "pass"
    renamed = replace(lopsided, spec=lopsided.spec | {"placebo_outcome": "before"})
    assert grades(renamed.judge(), "ate")["integrity"] == "blocks"


def test_a_failed_placebo_never_adds_a_column_that_might_be_later():
    critique = analyse(confounded(), **ROLES, covariates=["w", "before"], placebo_outcome="before").judge()
    assert critique.verdict == "satisfactory_with_caveats"
    assert not critique.changes
    assert "those of x that" in critique.remedies[0].advice
    assert "may not suffice" in critique.remedies[0].advice


def test_users_text_stays_text_in_figures_and_the_report():
    names = {"x": r"$\oops$", "t": "$a^^b$ <b>t</b>", "y": "![y](http://example.org) | $_$", "w": "_w_"}
    table = confounded(200).assign(t=lambda t: t.t.map({0: "$0^^$", 1: "$1^^$"})).rename(columns=names)
    analysis = analyse(table, treatment=names["t"], outcome=names["y"], subgroups=[names["x"]])
    figure = Figure()
    draws = (figures.estimates, figures.balance, figures.overlap, figures.placebo, figures.sensitivity)
    for draw, ax in zip(draws, figure.subplots(5), strict=True):
        assert draw(analysis, ax=ax) is ax
    figure.savefig(io.BytesIO())  # each of these names would be a syntax error as mathtext
    page = MarkdownIt().enable("table").render(report(analysis, analysis.judge(), []))
    assert names["y"] in page
    assert not any(tag in page for tag in ("<img", "<b>", "<em>"))
