"""What reaches the estimator. Equal samples give equal effects, so most of this needs no fit."""

import numpy as np
import pandas as pd
import pytest
import yaml

from doable import InputError
from doable.studies.cohort import Cohort
from doable.studies.spec import Spec
from tests.studies.tables import confounded
from tests.support import node

TABLE = confounded(300)


def cohort(table=TABLE, **keys):
    return Cohort.of(table, Spec.parse({"treatment": "t", "outcome": "y", **keys}, "spec"))


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.covariates, other.covariates)
    assert one.treatment.cat.codes.equals(other.treatment.cat.codes)
    assert one.outcome.equals(other.outcome)


@pytest.mark.parametrize("listed", [False, True])
def test_useless_and_harmful_columns_are_kept_out_and_named(rng, listed):
    height = rng.normal(170, 10, 300)
    table = TABLE.assign(
        score=TABLE.y.round(2),
        growth=np.exp(TABLE.y),
        number=rng.permutation(300) + 1,
        customerId=rng.choice(10**9, 300, replace=False),
        mail=[f"{i}@example.org" for i in range(300)],
        zero=0,
        lone=np.arange(300) == 7,
        cm=height,
        inches=(height / 2.54).round(1),
        revenue=rng.integers(3 * 10**9, size=300),
        later=TABLE.y + rng.normal(size=300),
    )
    found = cohort(table, post_treatment=["later"], covariates=list(table) if listed else None)
    assert list(found.sample.covariates) == ["x", "w", "before", "cm", "revenue"]
    reasons = {"score": "copy", "growth": "copy", "number": "identifier", "customerId": "identifier"}
    reasons |= {
        "mail": "identifier",
        "zero": "same",
        "lone": "but 1",
        "inches": "with cm",
        "later": "follows",
    }
    assert all(word in found.excluded[name] for name, word in reasons.items())


CHURN = TABLE.assign(y=TABLE.y > 2)
VISITS = TABLE.assign(y=TABLE.y.clip(0).round())


@pytest.mark.parametrize(
    ("table", "leak"),
    [
        (TABLE, TABLE.y > 1),
        (TABLE, pd.cut(TABLE.y, [-99, 0, 2, 99], labels=list("CBA"))),
        (TABLE, TABLE.y.round(1)),
        (TABLE, TABLE.y.where(TABLE.index < 60)),
        (VISITS, VISITS.y > 0),
        (VISITS, VISITS.y > 3),
        (CHURN, TABLE.w.where(CHURN.y)),
        (CHURN, TABLE.y * CHURN.y),
        (CHURN, pd.Series(["price", "moved"] * 150).where(CHURN.y)),
        (CHURN, np.where(CHURN.y, ["cancelled", "expired"] * 150, "active")),
    ],
    ids=range(10),
)
def test_what_was_derived_from_the_outcome_is_kept_out(table, leak):
    assert cohort(table.assign(leak=leak)).excluded == {"leak": "it is a copy of the outcome"}


def test_confounders_that_look_like_identifiers_or_copies_stay_in(rng):
    site, unknown = rng.integers(3, size=300), TABLE.index < 3
    table = TABLE.assign(
        y=TABLE.y + 15 * site,
        site=site,
        place=(TABLE.x + 5 * site).rank(),
        key_account_revenue=rng.integers(10**7, size=300),
        price_index=rng.integers(10**5, size=300),
        income=TABLE.x.mask(unknown, 99_999_999),
        debt=TABLE.w.mask(unknown, 99_999_999),
        weight=[f"{kg:.2f} kg" for kg in rng.normal(70, 10, 300)],
        joined=pd.date_range("2020-01-01", periods=300).strftime("%b %d, %Y"),
    )
    found = cohort(table)
    assert (found.excluded, found.warnings) == ({}, [])
    assert found.sample.covariates.weight.mean() == pytest.approx(70, abs=2)
    assert np.ptp(found.sample.covariates.joined) == 299


def test_a_precondition_of_the_outcome_is_no_copy_but_its_date_is_despite_a_slip():
    table = CHURN.assign(eligible=TABLE.y > 0, left=TABLE.w.where(CHURN.y ^ (TABLE.index < 2)))
    assert list(cohort(table).excluded) == ["left"]


def test_a_column_that_is_kept_out_in_doubt_earns_a_warning_and_can_be_vouched_for(rng):
    meter = TABLE.assign(last=1000 * TABLE.x, y=1000 * TABLE.x + rng.normal(size=300))[["t", "y", "last"]]
    by_age = TABLE.assign(customer_id=TABLE.x.rank())
    for table, name in ((meter, "last"), (by_age, "customer_id")):
        assert f"{name} is kept out" in cohort(table).warnings[0]
        assert name in cohort(table, priority_covariates=[name]).sample.covariates
    assert "last" in cohort(meter, placebo_outcome="last").sample.covariates


def test_na_is_neither_an_outcome_nor_the_main_arm():
    words = np.where(TABLE.index < 20, "NA", np.where(TABLE.y > 2, "ill", "well"))
    assert cohort(TABLE.assign(y=words), event="ill").kept.sum() == 280
    found = cohort(TABLE.assign(t=np.where(TABLE.index < 20, "NA", TABLE.t.map({0: "old", 1: "young"}))))
    assert list(found.sample.treatment.cat.categories) == ["old", "young", "NA"]
    assert "'NA' counts as an arm" in found.notes[0]


def test_time_is_no_identifier():
    table = TABLE.assign(week=np.arange(300), sent=pd.date_range("2026-01-01", periods=300))
    assert [list(cohort(table, covariates=[name]).sample.covariates) for name in ("week", "sent")] == [
        ["week"],
        ["sent"],
    ]


def test_a_group_cannot_hide_that_it_gives_the_treatment_away(rng):
    few, many = (
        cohort(TABLE.assign(g=TABLE.t * 100 + rng.integers(n, size=300)), group="g") for n in (2, 20)
    )
    assert "g" in few.sample.covariates
    assert many.sample.group.nunique() == 40
    assert "No level of g holds two arms" in many.warnings[0]
    assert not cohort(TABLE.assign(g=rng.integers(20, size=300)), group="g").warnings


def test_a_close_baseline_is_no_copy():
    found = cohort(TABLE.assign(baseline=1000 * TABLE.x, y=1000 * TABLE.x + TABLE.y), covariates=["baseline"])
    assert list(found.sample.covariates) == ["baseline"]
    assert "nearly a copy" in found.warnings[0]


@pytest.mark.parametrize(
    ("spelling", "control"),
    [
        (TABLE.t.astype(float), "0"),
        (TABLE.t.astype(bool), "false"),
        (pd.Categorical(TABLE.t, categories=[1, 0]), "0"),
        (TABLE.t.map({0: "no", 1: "yes"}), "no"),
        (TABLE.t.map({0: "Placebo", 1: "Drug"}), "Placebo"),
        (TABLE.t.map({0: "unexposed", 1: "exposed"}), "unexposed"),
        (TABLE.t.map({0: "none", 1: "10"}), "none"),
        (TABLE.t.map({0: 9, 1: 10}), "9"),
    ],
)
def test_every_spelling_of_a_treatment_gives_the_same_arms(spelling, control):
    found = cohort(TABLE.assign(t=spelling)).sample
    assert_same(found, cohort().sample)
    assert found.treatment.cat.categories[0] == control


def test_the_control_can_be_named():
    assert list(cohort(control="yes").sample.treatment.cat.categories) == ["1", "0"]


def test_index_storage_and_case_do_not_matter(tmp_path):
    table = TABLE.round(4).assign(age=(np.arange(300) % 100).astype("int8"))
    plain = cohort(table.astype({"age": float})).sample
    assert_same(cohort(table.set_axis([7, 3, 3, 90] * 75), treatment="T", outcome="Y").sample, plain)
    table.to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    assert_same(cohort(tmp_path / "t.csv").sample, plain)


def test_renaming_an_outcome_level_keeps_the_event():
    one, other = (cohort(TABLE.assign(y=np.where(TABLE.y > 2, "ill", name))) for name in ("well", "fine"))
    assert one.measure == other.measure == "the chance of y=ill"
    assert_same(one.sample, other.sample)
    assert cohort(TABLE.assign(y=np.where(TABLE.y > 2, "ill", "well")), event="well").sample.outcome.equals(
        1 - one.sample.outcome
    )


def test_types_come_from_the_cells(rng):
    table = TABLE.assign(
        y=rng.poisson(2, 300),
        day=pd.date_range("2026-01-01", periods=30).strftime("%Y-%m-%d").tolist() * 10,
        country=["NA", "ZA", "DE"] * 100,
        store_id=rng.integers(8, size=300),
        village=rng.integers(90, size=300).astype(str).astype(object) + "v",
    )
    sample = cohort(table).sample
    assert sample.outcome_type == "count"
    assert np.ptp(sample.covariates.day) == 29
    assert "NA" in sample.covariates.country.cat.categories
    assert len(sample.covariates.store_id.cat.categories) == 8
    assert sample.group.name == "village"


@pytest.mark.parametrize(
    ("columns", "keys", "message"),
    [
        ({"y": 3.5}, {}, "not testable.*same in every row"),
        ({"y": 1}, {}, "not testable.*same in every row"),
        ({"y": 2 * TABLE.t}, {}, "not testable.*exact function of 't'"),
        ({"after": TABLE.before + TABLE.y}, {}, "exact sum of before, after"),
        ({"t": 1}, {}, "not testable.*has 1"),
        ({"t": TABLE.x}, {}, "Bin it"),
        ({"t": ["a"] * 150 + ["b"] * 149 + ["B"]}, {}, "only 1 rows of its arm 'B'"),
        ({"x": [*map(str, TABLE.x[1:]), "1.2o"]}, {}, "'x', data row 300: '1.2o'"),
        ({"y": [0, 1, 2] * 99 + [0.4] * 3}, {"outcome_type": "count"}, "'y' holds 0.4"),
        ({}, {"covariates": ["befor"]}, "Did you mean 'before'"),
        ({}, {"post_treatment": ["ww"]}, "not a column"),
        ({}, {"control": "2"}, "no level of 't'"),
        ({}, {"subgroups": ["w"], "post_treatment": ["w"]}, "follows the treatment"),
        ({"again": TABLE.y}, {"subgroups": ["again"]}, "copy of the outcome"),
        ({"flat": 1.5}, {"placebo_outcome": "flat"}, "`placebo_outcome` cannot be 'flat'"),
        ({}, {"estimate_at": True}, "Did you mean 'estimate_at"),
        ({}, {"version": 2}, "Upgrade"),
        ({}, {"placebo_outcome": "y"}, "two roles"),
    ],
)
def test_a_refusal_names_its_cause(columns, keys, message):
    with pytest.raises(InputError, match=message):
        cohort(TABLE.assign(**columns), **keys)


def test_the_placebo_is_refitted_without_itself_or_its_copy():
    table = TABLE.assign(cents=100 * TABLE.before)[["cents", *TABLE]]
    assert list(cohort(table, placebo_outcome="before").placebo.covariates) == ["x", "w"]


@pytest.fixture
def with_graph(tmp_path, rng):
    def make(subgroups=(), **nodes):
        (tmp_path / "g.yaml").write_text(yaml.safe_dump({"nodes": nodes}))
        table = TABLE.assign(**dict(zip(("z", "m", "c"), rng.normal(size=(3, 300)), strict=True)))
        return cohort(table, graph=str(tmp_path / "g.yaml"), subgroups=subgroups)

    return make


def test_a_graph_gives_confounders_and_leaves_out_instruments_mediators_and_colliders(with_graph):
    found = with_graph(
        u=node("hidden"),
        z=node("continuous"),
        skill=node("continuous", "u", **{"from": "x"}),
        t=node("binary", "z", "skill"),
        m=node("continuous", "t"),
        y=node("continuous", "m", "u"),
        c=node("continuous", "t", "y"),
    )
    assert list(found.sample.covariates) == ["x"]
    assert set(found.excluded) == {"m", "c"}


def test_a_subgroup_that_is_a_collider_is_refused(with_graph):
    nodes = {"u": node("hidden"), "v": node("hidden"), "c": node("continuous", "u", "v")}
    nodes |= {"t": node("binary", "u"), "y": node("continuous", "t", "v")}
    assert not list(with_graph(**nodes).sample.covariates)
    with pytest.raises(InputError, match="t <- u -> c <- v -> y"):
        with_graph(subgroups=["c"], **nodes)


def test_a_graph_without_a_back_door_set_is_refused(with_graph):
    hidden = {"u": node("hidden"), "t": node("binary", "u")}
    with pytest.raises(InputError, match="t <- u -> y"):
        with_graph(**hidden, y=node("continuous", "t", "u"))
    with pytest.raises(InputError, match="front door"):
        with_graph(**hidden, m=node("continuous", "t"), y=node("continuous", "m", "u"))
